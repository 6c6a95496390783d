/* With T the counts as shares of each cell's total, and a gene's mean u and variance v in T, the
 * scores are (W'W)^-1 W' (T - u) / sqrt(v). Since W'(T - u) = W'T - (W'1) u, T stays sparse. */
#include "analysis/markers.h"

#include "analysis/shares.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "dist/inverse.h"
#include "dist/lapack.h"

#include <math.h>

/* Divides each column of W by its sum, which keeps W'W in range whatever the units. */
static void remove_units(MPI_Comm comm, int k, int64_t rows, double *w, double *units) {
    add_rows(k, rows, w, units);
    all_reduce(comm, units, k, MPI_DOUBLE, MPI_SUM);
    for (int64_t i = 0; i < rows * k; i++)
        w[i] = w[i] > 0 ? w[i] / units[i % k] : 0;
}

/* A little is added to the diagonal, for the sake of components that are empty or alike. */
static bool invert_usages(MPI_Comm comm, int k, int64_t rows, const double *w, double *gram,
                          parnmf_error *error) {
    for (int64_t first = 0, step = scan_step_rows(k); first < rows; first += step)
        dsyrk_("L", "N", &k, &(int){(int)min64(step, rows - first)}, &(double){1}, w + first * k,
               &k, &(double){1}, gram, &k, 1, 1);
    all_reduce(comm, gram, (int64_t)k * k, MPI_DOUBLE, MPI_SUM);
    for (int64_t c = 0; c < (int64_t)k * k; c += k + 1)
        gram[c] = gram[c] > 0 ? gram[c] * (1 + 1e-10) : 1;
    return invert_gram(comm, k, gram, error) ||
           fail(error, PARNMF_BAD_INPUT, "W is too ill-conditioned for marker scores");
}

/* For each of some genes, adds to k + 2 sums: its column of W'T, then T and T squared. */
static void add_cells(const csr *counts, int k, const double *w, range genes, double *sums) {
    for (int64_t cell = 0; cell < counts->rows; cell++, w += k) {
        double total = 0;
        for (int64_t p = counts->offsets[cell]; p < counts->offsets[cell + 1]; p++)
            total += csr_value(counts, p);
        for (int64_t p = counts->offsets[cell]; p < counts->offsets[cell + 1]; p++) {
            int64_t gene = csr_column(counts, p);
            if (gene < genes.first || gene >= range_end(genes))
                continue;
            double share = csr_value(counts, p) / total, *own = sums + gene * (k + 2);
#pragma omp simd
            for (int c = 0; c < k; c++)
                own[c] += share * w[c];
            own[k] += share;
            own[k + 1] += share * share;
        }
    }
}

/* The columns of W sum to 1 here. A gene that does not vary keeps its scores of 0. */
static void score_gene(const double *sums, int k, double cells, const double *inverse,
                       const double *units, double *scores) {
    double mean = sums[k] / cells, variance = sums[k + 1] / cells - mean * mean;
    for (int64_t c = 0; c < k && variance > 1e-10 * mean * mean; c++) {
        for (int d = 0; d < k; d++)
            scores[c] += inverse[c * k + d] * (sums[d] - mean);
        scores[c] = units[c] > 0 ? scores[c] / sqrt(variance) / units[c] : 0;
    }
}

double *marker_scores(const csr *counts, factor_source w, int threads, parnmf_error *error) {
    int k = w.k;
    int64_t genes = counts->cols;
    range cells = {sum_below(w.comm, counts->rows), counts->rows};
    SCOPED double *usages = allocate(cells.count * k, sizeof *usages, error);
    SCOPED double *units = allocate_zeroed(k, sizeof *units, error);
    SCOPED double *inverse = allocate_zeroed((int64_t)k * k, sizeof *inverse, error);
    SCOPED double *sums = allocate_zeroed(genes * (k + 2), sizeof *sums, error);
    if (agree(w.comm, error))
        w.get(w.context, cells, usages, error);
    if (!agree(w.comm, error))
        return NULL;
    remove_units(w.comm, k, cells.count, usages, units);
    if (!invert_usages(w.comm, k, cells.count, usages, inverse, error))
        return NULL;
#pragma omp parallel for num_threads(threads)
    for (int t = 0; t < threads; t++)
        add_cells(counts, k, usages, even_share(genes, threads, t), sums);
    all_reduce(w.comm, sums, genes * (k + 2), MPI_DOUBLE, MPI_SUM);
    double *scores = allocate_zeroed(genes * k, sizeof *scores, error);
    if (!agree(w.comm, error))
        release(&scores);
    for (int64_t j = 0; scores && j < genes; j++)
        score_gene(sums + j * (k + 2), k, (double)w.length, inverse, units, scores + j * k);
    return scores;
}
