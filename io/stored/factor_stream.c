#include "io/stored/factor_stream.h"

#include "base/random.h"
#include "base/transfer.h"
#include "comm/collective.h"

#include <float.h>
#include <string.h>

enum { BUFFER_NUMBERS = 1 << 18, TILE = 16 };

static bool get_held(void *context, range rows, double *values, parnmf_error *error) {
    (void)error;
    const held_rows *held = context;
    if (rows.count > 0)
        memcpy(values, held->slab.values + (rows.first - held->slab.first) * held->k,
               (size_t)(rows.count * held->k) * sizeof *values);
    return true;
}

factor_source source_in_memory(held_rows *rows) {
    return (factor_source){{rows->slab.first, rows->slab.count}, get_held, rows};
}

uint64_t checksum_of(const double *values, int64_t first, int64_t count) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        sum += random_key(bits, first + i);
    }
    return sum;
}

static void add_checksums(MPI_Comm comm, uint64_t own, uint64_t *checksum) {
    all_reduce(comm, &own, 1, MPI_UINT64_T, MPI_SUM);
    if (checksum)
        *checksum = mix_bits(*checksum) + own;
}

static void transpose(const double *from, int64_t rows, int64_t cols, double *to) {
    for (int64_t tile = 0; tile < rows; tile += TILE)
        for (int64_t c = 0; c < cols; c++)
            for (int64_t r = tile; r < min64(rows, tile + TILE); r++)
                to[c * rows + r] = from[r * cols + c];
}

/* Odd, since rows of a transposed step that lie a power of two apart would share cache sets. */
static int64_t step_length(int64_t k) {
    return (min64(BUFFER_NUMBERS, transfer_limit(sizeof(double))) / max64(1, k)) | 1;
}

/* A rank's range, cut into as many steps as the longest range of any rank needs. */
typedef struct {
    range own;
    int64_t length, steps;
} stepping;

static stepping steps_through(MPI_Comm comm, range own, int k) {
    int64_t length = step_length(k);
    int64_t longest = all_reduce_int64(comm, own.count, MPI_MAX);
    return (stepping){own, min64(length, own.count), divide_up(longest, length)};
}

static range step_rows(stepping plan, int64_t step) {
    int64_t done = min64(plan.own.count, step * plan.length);
    return (range){plan.own.first + done, min64(plan.length, plan.own.count - done)};
}

static void narrow(const double *from, int64_t count, float *to) {
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)from[i];
}

static hid_t stored_type(stored_factor form) {
    return form.precision == PARNMF_SINGLE ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

/* `spare` has room for the values as doubles, and after those as floats. */
static void write_step(const h5_array *array, stored_factor form, range rows, const double *values,
                       double *spare, parnmf_error *error) {
    int64_t count = rows.count * form.k;
    if (form.transposed) {
        transpose(values, rows.count, form.k, spare);
        values = spare;
    }
    float *floats = (float *)(spare + count);
    if (form.precision == PARNMF_SINGLE)
        narrow(values, count, floats);
    const void *stored = form.precision == PARNMF_SINGLE ? (const void *)floats : values;
    range parts = {0, form.k};
    h5_write_block(array, form.transposed ? parts : rows, form.transposed ? rows : parts,
                   stored_type(form), stored, error);
}

bool factor_write(const h5_file *file, stored_factor form, factor_source source, uint64_t *checksum,
                  parnmf_error *error) {
    stepping plan = steps_through(file->comm, source.own, form.k);
    int64_t length = all_reduce_int64(file->comm, source.own.count, MPI_SUM);
    SCOPED double *values = allocate(plan.length * form.k, sizeof *values, error);
    SCOPED double *spare = allocate(2 * plan.length * form.k, sizeof *spare, error);
    SCOPED_BY(h5_array_close) h5_array array = {0};
    h5_array_create(file, form.name, stored_type(form), form.transposed ? form.k : length,
                    form.transposed ? length : form.k, &array, error);
    uint64_t sum = 0;
    for (int64_t step = 0; step < plan.steps && agree(file->comm, error); step++) {
        range rows = step_rows(plan, step);
        if (!source.get(source.context, rows, values, error))
            continue;
        write_step(&array, form, rows, values, spare, error);
        if (checksum)
            sum += checksum_of(values, rows.first * form.k, rows.count * form.k);
    }
    add_checksums(file->comm, sum, checksum);
    return agree(file->comm, error);
}

bool factor_read_rows(const h5_array *array, bool transposed, range rows, double *values,
                      parnmf_error *error) {
    if (!transposed)
        return h5_read_rows(array, rows, H5T_NATIVE_DOUBLE, values, error);
    int64_t k = array->rows, length = min64(rows.count, step_length(k));
    SCOPED double *block = allocate(length * k, sizeof *block, error);
    for (int64_t done = 0; done < rows.count; done += length) {
        range part = {rows.first + done, min64(length, rows.count - done)};
        if (!h5_read_block(array, (range){0, k}, part, H5T_NATIVE_DOUBLE, block, error))
            return false;
        transpose(block, k, part.count, values + done * k);
    }
    return !failed(error);
}

bool factor_check_rows(const h5_array *array, bool transposed, range rows, const double *values,
                       parnmf_error *error) {
    int64_t k = transposed ? array->rows : array->cols;
    for (int64_t i = 0; i < rows.count * k; i++)
        if (!(values[i] >= 0 && values[i] <= DBL_MAX)) {
            long long line = rows.first + i / k, part = i % k;
            return fail(error, PARNMF_BAD_INPUT,
                        "%s: %s[%lld, %lld] is %g, but a factor is finite and non-negative",
                        array->file->path, array->name, transposed ? part : line,
                        transposed ? line : part, values[i]);
        }
    return true;
}

static void check_shape(const h5_array *array, stored_factor form, int64_t length,
                        parnmf_error *error) {
    long long rows = form.transposed ? form.k : length, cols = form.transposed ? length : form.k;
    if (array->rows != rows || array->cols != cols)
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s: %s is %lld x %lld, but this matrix and k need %lld x %lld",
                       array->file->path, form.name, (long long)array->rows, (long long)array->cols,
                       rows, cols);
}

bool factor_read(const h5_file *file, stored_factor form, factor_sink sink, uint64_t *checksum,
                 parnmf_error *error) {
    stepping plan = steps_through(file->comm, sink.own, form.k);
    int64_t length = all_reduce_int64(file->comm, sink.own.count, MPI_SUM);
    SCOPED double *values = allocate(plan.length * form.k, sizeof *values, error);
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (h5_array_open(file, form.name, &array, error))
        check_shape(&array, form, length, error);
    uint64_t sum = 0;
    for (int64_t step = 0; step < plan.steps; step++) {
        range rows = step_rows(plan, step);
        if (factor_read_rows(&array, form.transposed, rows, values, error) && form.checked)
            factor_check_rows(&array, form.transposed, rows, values, error);
        if (!agree(file->comm, error))
            return false;
        if (checksum)
            sum += checksum_of(values, rows.first * form.k, rows.count * form.k);
        if (sink.put)
            sink.put(sink.context, rows, values, error);
    }
    add_checksums(file->comm, sum, checksum);
    return agree(file->comm, error);
}
