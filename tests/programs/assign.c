/* Reads tables of similarities (k, then k x k numbers) and prints each one's best assignment. */
#include "analysis/assignment.h"
#include "base/memory.h"

#include <stdio.h>

int main(int argc, char **argv) {
    FILE *in = argc == 2 ? fopen(argv[1], "rbe") : NULL;
    if (!in)
        return 2;
    parnmf_error error = {0};
    for (double size = 0; fread(&size, sizeof size, 1, in) == 1;) {
        int k = (int)size;
        SCOPED double *table = allocate((int64_t)k * k, sizeof *table, &error);
        SCOPED int *columns = allocate(k, sizeof *columns, &error);
        if (failed(&error) || fread(table, (size_t)k * sizeof *table, (size_t)k, in) != (size_t)k ||
            !best_assignment(k, table, columns, &error))
            break;
        for (int row = 0; row < k; row++)
            printf("%d%c", columns[row], row + 1 < k ? ' ' : '\n');
    }
    return fclose(in) != 0 || failed(&error);
}
