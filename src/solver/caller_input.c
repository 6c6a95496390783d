#include "solver/caller_input.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "solver/solver.h"

#include <math.h>

bool check_slabs(MPI_Comm comm, const parnmf_slab *slab, const char *name, int64_t length,
                 parnmf_error *error) {
    int64_t below = sum_below(comm, slab->count);
    int64_t total = all_reduce_int64(comm, slab->count, MPI_SUM);
    if (slab->count < 0 || (slab->count > 0 && (slab->first != below || !slab->values)))
        record_failure(error, PARNMF_BAD_ARGUMENT, "the slabs of %s must tile it, in rank order",
                       name);
    if (total != length)
        record_failure(error, PARNMF_BAD_INPUT, "%s is %lld long, but the matrix needs %lld", name,
                       (long long)total, (long long)length);
    return agree(comm, error);
}
