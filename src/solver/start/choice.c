#include "solver/start/choice.h"

#include "base/memory.h"
#include "base/random.h"
#include "dist/lapack.h"

#include <math.h>
#include <string.h>

/* What is left of the Gram matrix, after the chosen columns are projected out, is R = G - L'L. */
typedef struct {
    const double *gram;
    int n, count;
    double *lines;            /* L: a row of n for each chosen column */
    double *norms, *diagonal; /* of R: its columns' squared norms, and its diagonal */
    double *loadings, *image; /* n each, to work in */
} remainder_gram;

static const int one = 1;
static const double plus = 1, minus = -1, zero = 0;

/* `line` becomes R times a vector, given G times it, and L times it as the loadings. */
static void subtract_explained(const remainder_gram *r, double *line) {
    dgemv_("N", &r->n, &r->count, &minus, r->lines, &r->n, r->loadings, &one, &plus, line, &one, 1);
}

/* Column j would explain |R_j|^2 / R_jj of the others. */
static int best_anchor(const remainder_gram *r, uint64_t key) {
    int best = -1;
    double most = 0;
    for (int j = 0; j < r->n; j++) {
        if (r->diagonal[j] <= 1e-5 * r->gram[(int64_t)j * r->n + j] + 1e-12 * r->gram[0])
            continue;
        double gain = r->norms[j] / r->diagonal[j] * jitter(key, j);
        if (gain > most) {
            most = gain;
            best = j;
        }
    }
    return best;
}

static double sum_of_squares(const double *values, int count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

/* Adds a row to L, and updates the norms and the diagonal of R. */
static void project_out(remainder_gram *r, int anchor) {
    int64_t n = r->n;
    double *line = memcpy(r->lines + r->count * n, r->gram + anchor * n, (size_t)n * sizeof *line);
    for (int c = 0; c < r->count; c++)
        r->loadings[c] = r->lines[c * n + anchor];
    subtract_explained(r, line);
    double scale = 1 / sqrt(r->diagonal[anchor]);
    for (int j = 0; j < n; j++)
        line[j] *= scale;
    dsymv_("L", &r->n, &plus, r->gram, &r->n, line, &one, &zero, r->image, &one, 1);
    dgemv_("T", &r->n, &r->count, &plus, r->lines, &r->n, line, &one, &zero, r->loadings, &one, 1);
    subtract_explained(r, r->image);
    double squares = sum_of_squares(line, r->n);
    for (int j = 0; j < n; j++) {
        r->norms[j] += line[j] * (line[j] * squares - 2 * r->image[j]);
        r->diagonal[j] -= line[j] * line[j];
    }
    r->count++;
}

int choose_anchors(const double *gram, int n, int most, uint64_t key, int *anchors,
                   parnmf_error *error) {
    int64_t row = n;
    SCOPED double *rows = allocate((most + 4) * row, sizeof *rows, error);
    if (!rows)
        return 0;
    remainder_gram r = {gram,          n, 0, rows + 4 * row, rows, rows + row, rows + 2 * row,
                        rows + 3 * row};
    for (int j = 0; j < n; j++) {
        r.norms[j] = sum_of_squares(gram + j * row, n);
        r.diagonal[j] = gram[j * row + j];
    }
    while (r.count < most && (anchors[r.count] = best_anchor(&r, key)) >= 0)
        project_out(&r, anchors[r.count]);
    return r.count;
}
