/* merge FILE COUNT N K: reads H', W'W and HH' as doubles, and prints H' with its components merged.
 */
#include "base/memory.h"
#include "solver/start/merging.h"

#include <stdio.h>

int main(int argc, char **argv) {
    FILE *in = argc == 5 ? fopen(argv[1], "rbe") : NULL;
    if (!in)
        return 2;
    int64_t count = strtol(argv[2], NULL, 10), n = strtol(argv[3], NULL, 10);
    size_t size = (size_t)((n + 2 * count) * count);
    parnmf_error error = {0};
    SCOPED double *h = allocate((int64_t)size, sizeof *h, &error);
    if (h && fread(h, sizeof *h, size, in) == size) {
        component_set set = {(int)count, (int)n,        (int)count,
                             h,          h + n * count, h + (n + count) * count};
        merge_components(set, (int)strtol(argv[4], NULL, 10), 0);
        for (int64_t i = 0; i < n * count; i++)
            printf("%.17g\n", h[i]);
    }
    return fclose(in) != 0 || failed(&error);
}
