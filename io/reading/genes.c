#include "io/reading/genes.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/features.h"

#include <float.h>
#include <math.h>

enum { TOP_GENES = 20 };

bool gene_sums_add(gene_sums *sums, const csr *cells, parnmf_error *error) {
    if (!sums->shares)
        *sums = (gene_sums){allocate_zeroed(cells->cols, sizeof(double), error),
                            allocate_zeroed(cells->cols, sizeof(double), error),
                            allocate_zeroed(cells->cols, sizeof(long double), error)};
    for (int64_t cell = 0; cell < cells->rows && !failed(error); cell++) {
        double total = 0;
        for (int64_t p = cells->offsets[cell]; p < cells->offsets[cell + 1]; p++)
            total += csr_value(cells, p);
        for (int64_t p = cells->offsets[cell]; p < cells->offsets[cell + 1]; p++) {
            int64_t gene = csr_column(cells, p);
            double count = csr_value(cells, p), share = count / total;
            sums->shares[gene] += share;
            sums->squared_shares[gene] += share * share;
            sums->squared_counts[gene] += (long double)count * count;
        }
    }
    return !failed(error);
}

void gene_sums_free(gene_sums *sums) {
    release(&sums->shares);
    release(&sums->squared_shares);
    release(&sums->squared_counts);
}

void gene_sums_share(MPI_Comm comm, gene_sums *sums, int64_t genes) {
    all_reduce(comm, sums->shares, genes, MPI_DOUBLE, MPI_SUM);
    all_reduce(comm, sums->squared_shares, genes, MPI_DOUBLE, MPI_SUM);
    all_reduce(comm, sums->squared_counts, genes, MPI_LONG_DOUBLE, MPI_SUM);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Some genes' figures, as a sorted list. */
typedef struct {
    double *values;
    int64_t count;
} sample;

/* Leaves out the figures that are NaN. */
static sample sorted_sample(const double *figures, int64_t genes, double *room) {
    int64_t count = 0;
    for (int64_t j = 0; j < genes; j++)
        if (!isnan(figures[j]))
            room[count++] = figures[j];
    qsort(room, (size_t)count, sizeof *room, ascending);
    return (sample){room, count};
}

/* Interpolated, as numpy's is. */
static double quantile(sample s, double share) {
    if (s.count == 0)
        return NAN;
    double place = share * (double)(s.count - 1), below = s.values[(int64_t)place];
    return below + (place - floor(place)) * (s.values[(int64_t)ceil(place)] - below);
}

/* A gene of mean u usually has the Fano factor (variance / mean) slope u + intercept. The slope is
 * the least fano / mean among the genes of highest mean. The intercept is the median of the Fano
 * factors that lie strictly inside the 10% to 90% quantiles, as their means do. */
double *gene_overdispersions(const gene_sums *sums, const column_counts *counts,
                             const int64_t *targets, parnmf_error *error) {
    int64_t genes = counts->cols;
    SCOPED double *means = allocate(4 * genes, sizeof *means, error);
    double *ratios = means ? allocate(genes, sizeof *ratios, error) : NULL;
    if (!ratios)
        return NULL;
    double *fanos = means + genes, *inner = fanos + genes, *room = inner + genes;
    for (int64_t j = 0; j < genes; j++) {
        means[j] = targets[j] == DROPPED ? (double)NAN : sums->shares[j] / (double)counts->rows;
        fanos[j] = means[j] > 0 ? fmax(sums->squared_shares[j] / sums->shares[j] - means[j], 0)
                                : (double)NAN;
    }
    sample s = sorted_sample(means, genes, room);
    double low_mean = quantile(s, 0.1), high_mean = quantile(s, 0.9);
    double top_mean = s.count > TOP_GENES ? s.values[s.count - TOP_GENES] : 0, slope = INFINITY;
    s = sorted_sample(fanos, genes, room);
    double low_fano = quantile(s, 0.1), high_fano = quantile(s, 0.9), intercept = quantile(s, 0.5);
    for (int64_t j = 0; j < genes; j++) {
        if (means[j] >= top_mean)
            slope = fmin(slope, fanos[j] / means[j]);
        bool inside = low_mean < means[j] && means[j] < high_mean && low_fano < fanos[j] &&
                      fanos[j] < high_fano;
        inner[j] = inside ? fanos[j] : (double)NAN;
    }
    s = sorted_sample(inner, genes, room);
    if (s.count > 0) /* with very few genes, the median of all must do */
        intercept = quantile(s, 0.5);
    for (int64_t j = 0; j < genes; j++)
        ratios[j] = fanos[j] > 0 ? fanos[j] / fmax(slope * means[j] + intercept, DBL_MIN) : 0;
    return ratios;
}

/* A gene that varies by rounding alone is divided by its mean, which removes the units too. */
double unit_variance_weight(const gene_sums *sums, const column_counts *counts, int64_t gene) {
    long double cells = known_rows(counts, gene), total = counts->totals[gene];
    long double mean = cells > 0 ? total / cells : 0;
    long double scatter = sums->squared_counts[gene] - total * mean;
    bool varies = scatter > 1e-10L * total * mean;
    long double deviation = varies ? sqrtl(scatter / (cells - 1)) : mean;
    return deviation > 0 ? (double)fminl(1 / deviation, DBL_MAX) : 1;
}

bool scale_genes(csr *cells, const double *factors, int threads, parnmf_error *error) {
    double *values = cells->values64;
    if (!values && !(values = allocate(csr_entries(cells), sizeof *values, error)))
        return false;
#pragma omp parallel for num_threads(threads)
    for (int64_t p = 0; p < csr_entries(cells); p++) {
        double value = csr_value(cells, p), least = value > 0 ? DBL_TRUE_MIN : 0;
        values[p] = fmin(fmax(value * factors[csr_column(cells, p)], least), DBL_MAX);
    }
    release(&cells->values32);
    cells->values64 = values;
    return true;
}
