#include "sparse/survey.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "sparse/packing.h"
#include "sparse/row_scan.h"

#include <float.h>
#include <math.h>

double unit_for(double value) {
    return ldexp(1, ilogb(fmax(value, DBL_MIN)));
}

/* A share of the rows has these sums, and then the mass of each column. */
enum { SUM, SQUARES, ENTROPY, FILLED_ROWS, MASSES };

enum { SMALL_COUNTS = 256 };

typedef struct {
    int degree, shares;
    int64_t width; /* of a share's sums */
    double unit, *sums;
    double logs[SMALL_COUNTS];
} tally;

static double x_log(double x, double of) {
    return of > 0 ? x * log(of) : 0;
}

/* Most values are small counts. */
static double log_of_value(const tally *t, double value) {
    int count = value < SMALL_COUNTS ? (int)value : 0;
    return count == value ? t->logs[count] : log(value);
}

/* The entropy is the sum of x log(x / r), where r is the sum of x's row. Adding DBL_MIN marks a
 * column whose values vanish beside the largest. */
static void add_rows(const tally *t, csr x, range rows, double *sums) {
    double scale = 1 / t->unit, *masses = sums + MASSES;
    for (int64_t row = rows.first; row < range_end(rows); row++) {
        int64_t first = x.offsets[row], end = x.offsets[row + 1];
        double sum = 0, squares = 0, entropy = 0;
        for (int64_t p = first; p < end; p++) {
            double value = csr_value(&x, p) * scale;
            sum += value;
            squares += value * value;
            masses[csr_column(&x, p)] += (t->degree == 2 ? value * value : value) + DBL_MIN;
        }
        for (int64_t p = first; t->degree == 1 && p < end; p++)
            entropy += csr_value(&x, p) * scale * log_of_value(t, csr_value(&x, p));
        sums[SUM] += sum;
        sums[SQUARES] += squares;
        sums[ENTROPY] += t->degree == 1 ? entropy - x_log(sum, sum) - x_log(sum, t->unit) : 0;
        sums[FILLED_ROWS] += end > first;
    }
}

/* Restates the sums in a unit that is no smaller. */
static void change_unit(tally *t, double unit) {
    double ratio = t->unit / unit, of_mass = t->degree == 2 ? ratio * ratio : ratio;
    for (int share = 0; ratio < 1 && share < t->shares; share++) {
        double *sums = t->sums + share * t->width;
        sums[SUM] *= ratio;
        sums[SQUARES] *= ratio * ratio;
        sums[ENTROPY] *= ratio;
        for (int64_t j = MASSES; j < t->width; j++)
            if (sums[j] > 0)
                sums[j] = sums[j] * of_mass + DBL_MIN;
    }
    t->unit = unit;
}

static void add_step(tally *t, const csr *rows, int threads) {
    change_unit(t, fmax(t->unit, unit_for(largest_in_rows(rows, threads))));
#pragma omp parallel for num_threads(threads)
    for (int share = 0; share < t->shares; share++)
        add_rows(t, *rows,
                 share_by_cost(rows->offsets, (range){0, rows->rows}, 1, t->shares, share),
                 t->sums + share * t->width);
}

/* The divergence is the entropy less the sum of c log(c / total), over the columns' sums c. */
static void conclude(const row_block *x, const tally *t, row_survey *survey) {
    double *sums = t->sums;
    for (int64_t i = t->width; i < t->shares * t->width; i++)
        sums[i % t->width] += sums[i];
    for (int64_t j = 0; j < x->cols; j++)
        survey->touched[j] = sums[MASSES + j] > 0;
    all_reduce(x->comm, sums, t->width, MPI_DOUBLE, MPI_SUM);
    survey->unit = t->unit;
    survey->sum = sums[SUM];
    survey->squares = sums[SQUARES];
    survey->divergence = sums[ENTROPY];
    survey->filled_rows = (int64_t)sums[FILLED_ROWS];
    for (int64_t j = 0; j < x->cols; j++) {
        double mass = survey->masses[j] = sums[MASSES + j];
        survey->filled_columns += mass > 0;
        survey->divergence -= x_log(mass, mass / survey->sum);
    }
}

bool survey_rows(const row_block *x, int degree, int threads, row_survey *survey,
                 parnmf_error *error) {
    /* Each share has sums for all columns; keep those far smaller than the matrix. */
    int64_t worthwhile = 1 + x->entries / comm_size(x->comm) / 16 / (x->cols + 1);
    tally t = {.degree = degree,
               .shares = (int)min64(threads, worthwhile),
               .width = MASSES + x->cols,
               .unit = unit_for(0)};
    for (int count = 0; count < SMALL_COUNTS; count++)
        t.logs[count] = x_log(1, count);
    SCOPED double *sums = t.sums = allocate_zeroed(t.shares * t.width, sizeof *sums, error);
    *survey = (row_survey){.degree = degree,
                           .masses = allocate(x->cols, sizeof(double), error),
                           .touched = allocate(x->cols, sizeof(bool), error)};
    SCOPED_BY(row_scan_close) row_scan scan = row_scan_open(x, 0);
    while (row_scan_next(&scan, error))
        add_step(&t, &scan.rows, threads);
    if (!agree(x->comm, error))
        return false;
    change_unit(&t, all_reduce_double(x->comm, t.unit, MPI_MAX));
    conclude(x, &t, survey);
    return true;
}

void survey_free(row_survey *survey) {
    release(&survey->masses);
    release(&survey->touched);
}
