#include "kernels/kernels.h"

#include "base/memory.h"

#include <string.h>

extern const kernel_table portable_single_kernels, portable_double_kernels, avx2_single_kernels,
    avx2_double_kernels, avx512_single_kernels, avx512_double_kernels;

typedef struct {
    const kernel_table *tables[2]; /* by precision */
    bool supported;
} target;

const kernel_table *kernels_select(parnmf_precision precision, int k, parnmf_error *error) {
    const target targets[] = {
        {{&portable_single_kernels, &portable_double_kernels}, true},
#ifdef __x86_64__
        {{&avx2_single_kernels, &avx2_double_kernels},
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
        {{&avx512_single_kernels, &avx512_double_kernels},
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")},
#endif
    };
    const char *forced = getenv("PARNMF_KERNELS");
    const kernel_table *best = NULL;
    for (int i = 0; i < LENGTH_OF(targets); i++) {
        const kernel_table *table = targets[i].tables[precision];
        /* Once a row fits one vector, a wider one would only carry padding. But the portable table
         * lacks fused multiply-adds, and is the slowest at any k. */
        bool improves = i <= 1 || !best || k > best->stride_multiple;
        bool wanted = forced ? strcmp(forced, table->name) == 0 : improves;
        if (wanted && targets[i].supported)
            best = table;
    }
    if (!best)
        record_failure(error, PARNMF_BAD_ARGUMENT,
                       "PARNMF_KERNELS is '%s', which is not a target that this CPU runs "
                       "(portable, avx2, avx512)",
                       forced);
    return best;
}
