#include "io/reading/number_array.h"

#include "base/memory.h"

enum { BLOCK = 1 << 16 }; /* numbers converted at a time, in the cache */

static const struct {
    char kind;
    size_t size;
} layouts[] = {{'i', 1}, {'u', 1}, {'i', 2}, {'u', 2}, {'i', 4},
               {'u', 4}, {'i', 8}, {'u', 8}, {'f', 4}, {'f', 8}};

bool number_type_of(char kind, size_t size, number_type *type) {
    for (int i = 0; i < LENGTH_OF(layouts); i++)
        if (layouts[i].kind == kind && layouts[i].size == size) {
            *type = (number_type)i;
            return true;
        }
    return false;
}

size_t number_size(number_type type) {
    return layouts[type].size;
}

static inline int64_t integer_at(const void *raw, number_type type, int64_t i) {
    switch (type) {
    case NUMBER_INT8:
        return ((const int8_t *)raw)[i];
    case NUMBER_UINT8:
        return ((const uint8_t *)raw)[i];
    case NUMBER_INT16:
        return ((const int16_t *)raw)[i];
    case NUMBER_UINT16:
        return ((const uint16_t *)raw)[i];
    case NUMBER_INT32:
        return ((const int32_t *)raw)[i];
    case NUMBER_UINT32:
        return ((const uint32_t *)raw)[i];
    case NUMBER_UINT64:
        return ((const int64_t *)raw)[i] < 0 ? INT64_MAX : ((const int64_t *)raw)[i];
    default:
        return ((const int64_t *)raw)[i];
    }
}

static inline double real_at(const void *raw, number_type type, int64_t i) {
    switch (type) {
    case NUMBER_FLOAT:
        return (double)((const float *)raw)[i];
    case NUMBER_DOUBLE:
        return ((const double *)raw)[i];
    case NUMBER_UINT64:
        return (double)((const uint64_t *)raw)[i];
    default:
        return (double)integer_at(raw, type, i);
    }
}

static bool read_block(const number_array *array, range part, int64_t done, void *raw,
                       int64_t *count, parnmf_error *error) {
    *count = min64(BLOCK, part.count - done);
    return raw && array->read(array->source, (range){part.first + done, *count}, raw, error);
}

bool numbers_read_indices(const number_array *array, range part, int32_t *narrow, int64_t *wide,
                          parnmf_error *error) {
    number_type type = array->type;
    if (type == (narrow ? NUMBER_INT32 : NUMBER_INT64))
        return array->read(array->source, part, narrow ? (void *)narrow : wide, error);
    SCOPED void *raw = allocate(min64(BLOCK, part.count), number_size(type), error);
    for (int64_t done = 0, count = 0; done < part.count; done += count) {
        if (!read_block(array, part, done, raw, &count, error))
            return false;
        for (int64_t i = 0; narrow && i < count; i++)
            narrow[done + i] =
                (int32_t)max64(INT32_MIN, min64(INT32_MAX, integer_at(raw, type, i)));
        for (int64_t i = 0; !narrow && i < count; i++)
            wide[done + i] = integer_at(raw, type, i);
    }
    return !failed(error);
}

/* Returns whether nothing was lost. Counts are mostly int32 or int64, which get loops that
 * vectorize. */
static bool convert_to_floats(const void *raw, number_type type, int64_t count, float *values) {
    int lost = 0;
    if (type == NUMBER_INT32)
        for (int64_t i = 0; i < count; i++) {
            values[i] = (float)((const int32_t *)raw)[i];
            lost |= ((const uint32_t *)raw)[i] > 1 << 24;
        }
    else if (type == NUMBER_INT64)
        for (int64_t i = 0; i < count; i++) {
            uint64_t value = ((const uint64_t *)raw)[i];
            values[i] = (float)(int32_t)value;
            lost |= (int)(value >> 32) | (int)((uint32_t)value >> 24);
        }
    else
        for (int64_t i = 0; i < count; i++) {
            values[i] = (float)real_at(raw, type, i);
            lost |= (double)values[i] != real_at(raw, type, i);
        }
    return !lost;
}

static bool widen(float **narrow, double **wide, int64_t filled, int64_t count,
                  parnmf_error *error) {
    *wide = allocate(count, sizeof **wide, error);
    for (int64_t i = 0; *wide && i < filled; i++)
        (*wide)[i] = (double)(*narrow)[i];
    release(narrow);
    return *wide;
}

bool numbers_read_values(const number_array *array, range part, float **narrow, double **wide,
                         parnmf_error *error) {
    number_type type = array->type;
    if (type == NUMBER_FLOAT)
        return array->read(array->source, part, *narrow, error);
    SCOPED void *raw = allocate(min64(BLOCK, part.count), number_size(type), error);
    for (int64_t done = 0, count = 0; done < part.count; done += count) {
        if (!*narrow && type == NUMBER_DOUBLE)
            return array->read(array->source, (range){part.first + done, part.count - done},
                               *wide + done, error);
        if (!read_block(array, part, done, raw, &count, error))
            return false;
        if (*narrow && !convert_to_floats(raw, type, count, *narrow + done) &&
            !widen(narrow, wide, done, part.count, error))
            return false;
        for (int64_t i = 0; !*narrow && i < count; i++)
            (*wide)[done + i] = real_at(raw, type, i);
    }
    return !failed(error);
}
