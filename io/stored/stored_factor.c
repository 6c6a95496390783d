#include "io/stored/stored_factor.h"

#include "base/random.h"
#include "comm/collective.h"

#include <float.h>
#include <string.h>

enum { TILE = 16 }; /* rows that are transposed together, to stay in the cache */

static uint64_t bits_of(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

uint64_t checksum_of(const double *values, int64_t first, int64_t count) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += random_key(bits_of(values[i]), first + i);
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

/* `spare` has room for the step's values. */
static void write_step(const h5_array *array, bool transposed, const factor_scan *scan,
                       double *spare, parnmf_error *error) {
    range rows = scan->rows, components = {0, scan->source.k};
    if (transposed)
        transpose(scan->values, rows.count, components.count, spare);
    h5_write_block(array, transposed ? components : rows, transposed ? rows : components,
                   H5T_NATIVE_DOUBLE, transposed ? spare : scan->values, error);
}

/* The same for a step that is one chunk. A chunk of zeros is left out. */
static void write_chunk(const h5_array *array, bool transposed, const factor_scan *scan,
                        void *spare, parnmf_error *error) {
    int64_t k = scan->source.k, first = scan->rows.first;
    bool all_zero = true;
    memset(spare, 0, (size_t)(array->chunk_rows * array->chunk_cols) * array->element_size);
    for (int64_t i = 0; i < scan->rows.count * k; i++) {
        if (bits_of(scan->values[i]) == 0)
            continue;
        int64_t at = transposed ? i % k * array->chunk_cols + i / k : i;
        if (array->element_size == sizeof(float))
            ((float *)spare)[at] = (float)scan->values[i];
        else
            ((double *)spare)[at] = scan->values[i];
        all_zero = false;
    }
    h5_write_chunk(array, transposed ? 0 : first, transposed ? first : 0, all_zero ? NULL : spare,
                   error);
}

/* A source whose shares begin at multiples of a step. Each rank hands its rows before the first
 * such multiple to the rank that has the beginning of their step. */
typedef struct {
    factor_source inner;
    double *following; /* the rows after inner.own */
} aligned_source;

static void aligned_free(aligned_source *aligned) {
    free(aligned->following);
}

static bool get_aligned(void *context, range rows, double *values, parnmf_error *error) {
    const aligned_source *aligned = context;
    const factor_source *inner = &aligned->inner;
    int64_t kept = max64(0, min64(rows.count, range_end(inner->own) - rows.first));
    memcpy(values + kept * inner->k, aligned->following,
           (size_t)((rows.count - kept) * inner->k) * sizeof *values);
    return inner->get(inner->context, (range){rows.first, kept}, values, error);
}

static factor_source align(factor_source source, aligned_source *aligned, parnmf_error *error) {
    int64_t k = source.k, step = scan_step_rows(k), ranks = 0;
    range own = source.own;
    range given = {own.first, min64(own.count, round_up(own.first, step) - own.first)};
    SCOPED range *shares = all_gather(source.comm, &own, 1, sizeof own, &ranks, error);
    SCOPED double *sent = allocate(given.count * k, sizeof *sent, error);
    SCOPED int64_t *offsets = allocate(2 * (ranks + 1), sizeof *offsets, error);
    if (!agree(source.comm, error))
        return source;
    source.get(source.context, given, sent, error);
    int64_t beginning = own.first - own.first % step, *received_offsets = offsets + ranks + 1;
    for (int r = 0; r < ranks; r++)
        offsets[r] =
            shares[r].first <= beginning && beginning < range_end(shares[r]) ? given.count * k : 0;
    sizes_to_offsets(offsets, ranks);
    SCOPED double *received =
        all_to_allv(source.comm, sent, offsets, received_offsets, sizeof *sent, error);
    int64_t added = received ? received_offsets[ranks] / k : 0;
    *aligned = (aligned_source){source, allocate(added * k, sizeof *received, error)};
    for (int r = 0; received && aligned->following && r < ranks; r++)
        if (received_offsets[r + 1] > received_offsets[r])
            memcpy(aligned->following + (shares[r].first - range_end(own)) * k,
                   received + received_offsets[r],
                   (size_t)(received_offsets[r + 1] - received_offsets[r]) * sizeof *received);
    source.own = (range){range_end(given), own.count - given.count + added};
    source.get = get_aligned;
    source.context = aligned;
    return source;
}

static uint64_t checksum_of_step(const factor_scan *scan) {
    int k = scan->source.k;
    return checksum_of(scan->values, scan->rows.first * k, scan->rows.count * k);
}

/* Whole steps make whole chunks. They also spare a transposed factor the tiny writes that many
 * ranks would make, each to k places. */
bool factor_write(const h5_file *file, stored_factor form, factor_source source, uint64_t *checksum,
                  parnmf_error *error) {
    int64_t k = source.k, length = source.length, step = scan_step_rows(k);
    bool compressed = length > step && source.empty_rows > length / 2;
    SCOPED_BY(aligned_free) aligned_source aligned = {0};
    if (compressed || form.transposed)
        source = align(source, &aligned, error);
    SCOPED_BY(scan_close) factor_scan scan = scan_open(source, error);
    SCOPED double *spare = allocate(min64(step, length) * k, sizeof *spare, error);
    int64_t shape[] = {length, k}, chunk[] = {compressed ? step : 0, compressed ? k : 0};
    int down = form.transposed, across = !form.transposed;
    hid_t type = form.precision == PARNMF_SINGLE ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    SCOPED_BY(h5_array_close) h5_array array = {0};
    h5_array_create_chunked(file, form.name, type, shape[down], shape[across], chunk[down],
                            chunk[across], &array, error);
    uint64_t sum = 0;
    while (scan_next(&scan, error)) {
        if (compressed)
            write_chunk(&array, form.transposed, &scan, spare, error);
        else
            write_step(&array, form.transposed, &scan, spare, error);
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
            long long row = rows.first + i / k, component = i % k;
            return fail(error, PARNMF_BAD_INPUT,
                        "%s: %s[%lld, %lld] is %g, but a factor is finite and non-negative",
                        array->file->path, array->name, transposed ? component : row,
                        transposed ? row : component, values[i]);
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

bool factor_read(const h5_file *file, stored_factor form, factor_sink target, uint64_t *checksum,
                 parnmf_error *error) {
    SCOPED_BY(h5_array_close) h5_array array = {0};
    if (h5_array_open(file, form.name, &array, error))
        check_shape(&array, form.transposed, target.k, target.length, error);
    open_factor stored = {array, form};
    SCOPED_BY(scan_close)
    factor_scan scan =
        scan_open(source_anywhere(file->comm, target.k, target.length, get_stored, &stored), error);
    uint64_t sum = 0;
    while (scan_next(&scan, error)) {
        sum += checksum ? checksum_of_step(&scan) : 0;
        if (target.set)
            target.set(target.context, scan.rows, scan.values, error);
    }
    add_checksums(file->comm, sum, checksum);
    return !failed(error);
}
