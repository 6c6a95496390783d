#include "base/fit_records.h"

#include "base/memory.h"

#include <stdlib.h>

bool restart_record_allocate(restart_record *record, int k, int64_t rows, range columns,
                             parnmf_error *error) {
    *record = (restart_record){.sampled_rows = rows / sampling_stride(rows), .columns = columns};
    record->shares = allocate_zeroed(k, sizeof(double), error);
    record->penalty = allocate_zeroed(penalty_size(k), sizeof(double), error);
    record->weights = allocate_zeroed(record->sampled_rows * k, sizeof(double), error);
    record->components = allocate(record->columns.count * k, sizeof(float), error);
    return !failed(error);
}

void restart_record_free(restart_record *record) {
    free(record->shares);
    free(record->penalty);
    free(record->weights);
    free(record->components);
    *record = (restart_record){0};
}
