/* invert_gram against the Sherman-Morrison formula, at orders for LAPACK and for ScaLAPACK. */
#undef NDEBUG
#include "base/memory.h"
#include "dist/inverse.h"

#include <assert.h>
#include <math.h>

/* (shift I + v v') has the inverse (I - v v' / (shift + v'v)) / shift. */
static void check(int k, double shift) {
    parnmf_error error = {0};
    SCOPED double *gram = allocate((int64_t)k * k, sizeof *gram, &error);
    double squares = 0;
    for (int i = 0; i < k; i++) {
        squares += sin(i) * sin(i);
        for (int j = 0; j < k; j++)
            gram[i * k + j] = sin(i) * sin(j) + shift * (i == j);
    }
    bool inverted = invert_gram(MPI_COMM_WORLD, k, gram, &error);
    assert(inverted == (shift > 0) && !failed(&error));
    for (int i = 0; inverted && i < k; i++)
        for (int j = 0; j < k; j++) {
            double wanted = ((i == j) - sin(i) * sin(j) / (shift + squares)) / shift;
            assert(fabs(gram[i * k + j] - wanted) < 1e-10);
        }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const int orders[] = {1, 70, 1030};
    for (int i = 0; i < LENGTH_OF(orders); i++) {
        check(orders[i], 2);
        check(orders[i], -2);
    }
    MPI_Finalize();
    return 0;
}
