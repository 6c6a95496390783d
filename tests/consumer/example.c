/* Finds the two parts of a 4 x 3 matrix whose rows are dealt out to the ranks. */
#include <parnmf/parnmf.h>

#include <stdio.h>

enum { ROWS = 4, COLS = 3, K = 2 };

static const double X[ROWS][COLS] = {{1, 0, 2}, {0, 1, 1}, {1, 1, 3}, {2, 1, 5}};

int main(int argc, char **argv) {
    int provided = 0, rank = 0, ranks = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    /* Each rank gives its own rows, in compressed form. It may have none. */
    int64_t offsets[ROWS + 1] = {0}, entries = 0;
    int32_t columns[ROWS * COLS];
    double values[ROWS * COLS];
    parnmf_csr x = {.cols = COLS, .offsets = offsets, .columns32 = columns, .values64 = values};
    for (int row = ROWS * rank / ranks; row < ROWS * (rank + 1) / ranks; row++) {
        for (int column = 0; column < COLS; column++)
            if (X[row][column] != 0) {
                columns[entries] = column;
                values[entries++] = X[row][column];
            }
        offsets[++x.rows] = entries;
    }

    parnmf_options options = parnmf_default_options();
    options.k = K;
    parnmf_model *model = NULL;
    parnmf_error error;
    double h[COLS][K];
    parnmf_status status = parnmf_fit(MPI_COMM_WORLD, &x, &options, &model, &error);
    if (status == PARNMF_OK) /* every rank calls, and the first asks for all of H */
        status = parnmf_model_get(model, PARNMF_H, 0, rank == 0 ? COLS : 0, &h[0][0], &error);

    if (rank == 0 && status != PARNMF_OK)
        fprintf(stderr, "%s\n", error.message);
    for (int part = 0; rank == 0 && status == PARNMF_OK && part < K; part++)
        printf("%.3f %.3f %.3f\n", h[0][part], h[1][part], h[2][part]);

    parnmf_model_destroy(model);
    MPI_Finalize();
    return status != PARNMF_OK;
}
