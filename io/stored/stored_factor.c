#include "io/stored/stored_factor.h"

#include "base/random.h"
#include "comm/collective.h"

#include <float.h>
#include <string.h>

enum { TILE = 16 };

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

static void narrow(const double *from, int64_t count, float *to) {
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)from[i];
}

static hid_t stored_type(stored_factor form) {
    return form.precision == PARNMF_SINGLE ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

/* `spare` has room for the values as doubles, and after those as floats. */
static void write_step(const h5_array *array, stored_factor form, const factor_scan *scan,
                       double *spare, parnmf_error *error) {
    range rows = scan->rows, components = {0, scan->source.k};
    const double *values = scan->values;
    int64_t count = rows.count * components.count;
    if (form.transposed) {
        transpose(values, rows.count, components.count, spare);
        values = spare;
    }
    float *floats = (float *)(spare + count);
    if (form.precision == PARNMF_SINGLE)
        narrow(values, count, floats);
    const void *stored = form.precision == PARNMF_SINGLE ? (const void *)floats : values;
    h5_write_block(array, form.transposed ? components : rows, form.transposed ? rows : components,
                   stored_type(form), stored, error);
}

static uint64_t checksum_of_step(const factor_scan *scan) {
    int k = scan->source.k;
    return checksum_of(scan->values, scan->rows.first * k, scan->rows.count * k);
}

bool factor_write(const h5_file *file, stored_factor form, factor_source source, uint64_t *checksum,
                  parnmf_error *error) {
    SCOPED_BY(scan_close) factor_scan scan = scan_open(source, error);
    SCOPED double *spare = allocate(2 * scan.most_rows * source.k, sizeof *spare, error);
    SCOPED_BY(h5_array_close) h5_array array = {0};
    h5_array_create(file, form.name, stored_type(form), form.transposed ? source.k : source.length,
                    form.transposed ? source.length : source.k, &array, error);
    uint64_t sum = 0;
    while (scan_next(&scan, error)) {
        write_step(&array, form, &scan, spare, error);
        sum += checksum ? checksum_of_step(&scan) : 0;
    }
    add_checksums(file->comm, sum, checksum);
    return !failed(error);
}

bool factor_read_rows(const h5_array *array, bool transposed, range rows, double *values,
                      parnmf_error *error) {
    if (!transposed)
        return h5_read_rows(array, rows, H5T_NATIVE_DOUBLE, values, error);
    int64_t k = array->rows, length = min64(rows.count, scan_step_rows(k));
    SCOPED double *block = allocate(length * k, sizeof *block, error);
    for (int64_t done = 0; done < rows.count; done += length) {
        range component = {rows.first + done, min64(length, rows.count - done)};
        if (!h5_read_block(array, (range){0, k}, component, H5T_NATIVE_DOUBLE, block, error))
            return false;
        transpose(block, k, component.count, values + done * k);
    }
    return !failed(error);
}

bool factor_check_rows(const h5_array *array, bool transposed, range rows, const double *values,
                       parnmf_error *error) {
    int64_t k = transposed ? array->rows : array->cols;
    for (int64_t i = 0; i < rows.count * k; i++)
        if (!(values[i] >= 0 && values[i] <= DBL_MAX)) {
            long long line = rows.first + i / k, component = i % k;
            return fail(error, PARNMF_BAD_INPUT,
                        "%s: %s[%lld, %lld] is %g, but a factor is finite and non-negative",
                        array->file->path, array->name, transposed ? component : line,
                        transposed ? line : component, values[i]);
        }
    return true;
}

typedef struct {
    h5_array array;
    stored_factor form;
} open_factor;

static bool get_stored(void *context, range rows, double *values, parnmf_error *error) {
    const open_factor *f = context;
    return factor_read_rows(&f->array, f->form.transposed, rows, values, error) &&
           (!f->form.checked ||
            factor_check_rows(&f->array, f->form.transposed, rows, values, error));
}

static void check_shape(const h5_array *array, bool transposed, int k, int64_t length,
                        parnmf_error *error) {
    long long rows = transposed ? k : length, cols = transposed ? length : k;
    if (array->rows != rows || array->cols != cols)
        record_failure(error, PARNMF_BAD_INPUT,
                       "%s: %s is %lld x %lld, but this matrix and k need %lld x %lld",
                       array->file->path, array->name, (long long)array->rows,
                       (long long)array->cols, rows, cols);
}

bool factor_read(const h5_file *file, stored_factor form, int k, int64_t length,
                 dist_factor *target, uint64_t *checksum, parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (h5_array_open(file, form.name, &array, error))
        check_shape(&array, form.transposed, k, length, error);
    open_factor stored = {array, form};
    SCOPED_BY(scan_close)
    factor_scan scan =
        scan_open(source_anywhere(file->comm, k, length, get_stored, &stored), error);
    uint64_t sum = 0;
    while (scan_next(&scan, error)) {
        sum += checksum ? checksum_of_step(&scan) : 0;
        if (target)
            factor_set_rows(target, scan.rows, scan.values, error);
    }
    add_checksums(file->comm, sum, checksum);
    return !failed(error);
}
