#include "sparse/csr.h"

#include "base/memory.h"

#include <string.h>

bool csr_allocate(csr *matrix, int64_t rows, int64_t cols, int64_t entries,
                  parnmf_precision precision, parnmf_error *error) {
    *matrix = (csr){.rows = rows, .cols = cols};
    matrix->offsets = allocate(rows + 1, sizeof(int64_t), error);
    if (cols <= INT32_MAX)
        matrix->columns32 = allocate(entries, sizeof(int32_t), error);
    else
        matrix->columns64 = allocate(entries, sizeof(int64_t), error);
    if (precision == PARNMF_SINGLE)
        matrix->values32 = allocate(entries, sizeof(float), error);
    else
        matrix->values64 = allocate(entries, sizeof(double), error);
    if (failed(error)) {
        csr_free(matrix);
        return false;
    }
    matrix->offsets[0] = 0;
    return true;
}

void csr_free(csr *matrix) {
    free(matrix->offsets);
    free(matrix->columns32);
    free(matrix->columns64);
    free(matrix->values32);
    free(matrix->values64);
    *matrix = (csr){0};
}

bool csr_copy(const csr *matrix, parnmf_precision precision, int threads, csr *copy,
              parnmf_error *error) {
    const csr from = *matrix;
    if (!csr_allocate(copy, from.rows, from.cols, csr_entries(&from), precision, error))
        return false;
    copy->missing = from.missing;
    const csr to = *copy;
    memcpy(to.offsets, from.offsets, (size_t)(from.rows + 1) * sizeof(int64_t));
#pragma omp parallel for num_threads(threads) firstprivate(from, to)
    for (int64_t p = 0; p < csr_entries(&from); p++)
        csr_set(&to, p, csr_column(&from, p), csr_value(&from, p));
    return true;
}
