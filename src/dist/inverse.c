#include "dist/inverse.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "dist/lapack.h"

#include <string.h>

/* Below LEAST_SHARED_ORDER, every rank inverts the whole matrix in a few milliseconds. */
enum { BLOCK = 64, LEAST_SHARED_ORDER = 1024 };

/* A rank's part of the rows, or of the columns, in ScaLAPACK's block-cyclic distribution. */
typedef struct {
    int ranks, position, count;
} cycle;

static int64_t global_index(cycle c, int64_t local) {
    return (local / BLOCK * c.ranks + c.position) * BLOCK + local % BLOCK;
}

/* Copies this rank's blocks of the lower triangle out of the whole matrix, or back into it. */
static void copy_blocks(int64_t k, cycle rows, cycle columns, double *whole, double *blocks,
                        bool back) {
    for (int64_t j = 0; j < columns.count; j++)
        for (int64_t i = 0, column = global_index(columns, j); i < rows.count; i++) {
            double *own = &blocks[j * rows.count + i];
            double *cell = &whole[column * k + global_index(rows, i)];
            *(back ? cell : own) = *(back ? own : cell);
        }
}

/* Returns ScaLAPACK's code. */
static int invert_together(MPI_Comm comm, int k, double *gram, parnmf_error *error) {
    int shape[2] = {0}, rank = comm_rank(comm), zero = 0, one = 1, block = BLOCK, info = 0;
    MPI_Dims_create(comm_size(comm), 2, shape);
    cycle rows = {shape[1], rank / shape[0]}, columns = {shape[0], rank % shape[0]};
    rows.count = numroc_(&k, &block, &rows.position, &zero, &rows.ranks);
    columns.count = numroc_(&k, &block, &columns.position, &zero, &columns.ranks);
    SCOPED double *blocks = allocate((int64_t)rows.count * columns.count, sizeof *blocks, error);
    if (!agree(comm, error))
        return -1;
    copy_blocks(k, rows, columns, gram, blocks, false);
    SCOPED_BY(blacs_grid_close) blacs_grid grid = blacs_grid_open(comm, rows.ranks, columns.ranks);
    int descriptor[] = {1, grid.context, k, k, BLOCK, BLOCK, 0, 0, rows.count ? rows.count : 1};
    pdpotrf_("L", &k, blocks, &one, &one, descriptor, &info, 1);
    if (info == 0)
        pdpotri_("L", &k, blocks, &one, &one, descriptor, &info, 1);
    memset(gram, 0, (size_t)k * (size_t)k * sizeof *gram);
    copy_blocks(k, rows, columns, gram, blocks, true);
    all_reduce(comm, gram, (int64_t)k * k, MPI_DOUBLE, MPI_SUM);
    return info;
}

static int invert_alone(int k, double *gram) {
    int info = 0;
    dpotrf_("L", &k, gram, &k, &info, 1);
    if (info == 0)
        dpotri_("L", &k, gram, &k, &info, 1);
    return info;
}

bool invert_gram(MPI_Comm comm, int k, double *gram, parnmf_error *error) {
    int info = comm_size(comm) > 1 && k >= LEAST_SHARED_ORDER
                   ? invert_together(comm, k, gram, error)
                   : invert_alone(k, gram);
    for (int64_t column = 0; column < k; column++)
        for (int64_t row = 0; row < column; row++)
            gram[column * k + row] = gram[row * k + column];
    return all_reduce_int64(comm, info == 0, MPI_MIN);
}
