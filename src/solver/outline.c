/* A factorization in miniature. Choose anchor columns greedily, a few more than k; regress the
 * other columns on them; refine by least squares; merge the parts that are most alike. */
#include "solver/outline.h"

#include "base/integers.h"
#include "base/memory.h"
#include "base/random.h"
#include "dist/lapack.h"
#include "solver/merging.h"

#include <math.h>
#include <string.h>

enum { SPARE_ANCHORS = 16, REFINEMENTS = 2, SWEEPS = 3 };

/* Matrices here have a row of n for each part, or are square in the parts. */
typedef struct {
    const double *gram;
    int n, count;
    double *parts;
    double *targets, *coupling; /* W'X and W'W, for the W that the parts are solved against */
    double *mix, *inverse;      /* that W is X mix', and mix = inverse * parts */
    double *work;               /* 4 n */
} outline;

static const int one = 1;
static const double plus = 1, minus = -1, zero = 0;

/* product = a b', for matrices with rows of n. */
static void times_transposed(const outline *o, const double *a, const double *b, int b_rows,
                             double *product) {
    dgemm_("T", "N", &b_rows, &o->count, &o->n, &plus, b, &o->n, a, &o->n, &zero, product, &b_rows,
           1, 1);
}

/* What is left of the Gram matrix, after the chosen columns are projected out, is R = G - L'L.
 * `line` becomes R times a vector, given G times it and L times it. */
static void subtract_explained(const outline *o, const double *loadings, double *line) {
    dgemv_("N", &o->n, &o->count, &minus, o->mix, &o->n, loadings, &one, &plus, line, &one, 1);
}

/* Column j would explain |R_j|^2 / R_jj of the others. */
static int best_anchor(const outline *o, const double *norms, const double *diagonal,
                       uint64_t key) {
    int best = -1;
    double most = 0;
    for (int j = 0; j < o->n; j++) {
        if (diagonal[j] <= 1e-5 * o->gram[(int64_t)j * o->n + j] + 1e-12 * o->gram[0])
            continue;
        double gain = norms[j] / diagonal[j] * jitter(key, j);
        if (gain > most) {
            most = gain;
            best = j;
        }
    }
    return best;
}

/* Adds a row to L, which lives in `mix`, and updates the norms and the diagonal of R. */
static void project_out(outline *o, int anchor, double *norms, double *diagonal) {
    int64_t n = o->n;
    double *line = o->mix + o->count * n, *loadings = o->work + 2 * n, *image = o->work + 3 * n;
    memcpy(line, o->gram + anchor * n, (size_t)n * sizeof *line);
    for (int c = 0; c < o->count; c++)
        loadings[c] = o->mix[c * n + anchor];
    subtract_explained(o, loadings, line);
    double scale = 1 / sqrt(diagonal[anchor]), squares = 0;
    for (int j = 0; j < n; j++) {
        line[j] *= scale;
        squares += line[j] * line[j];
    }
    dsymv_("L", &o->n, &plus, o->gram, &o->n, line, &one, &zero, image, &one, 1);
    dgemv_("T", &o->n, &o->count, &plus, o->mix, &o->n, line, &one, &zero, loadings, &one, 1);
    subtract_explained(o, loadings, image);
    for (int j = 0; j < n; j++) {
        norms[j] += line[j] * (line[j] * squares - 2 * image[j]);
        diagonal[j] -= line[j] * line[j];
    }
    o->count++;
}

/* Leaves the problem of regressing every column on the anchors. */
static void choose_anchors(outline *o, int most, uint64_t key, int *anchors) {
    int64_t n = o->n;
    double *norms = o->work, *diagonal = o->work + n;
    for (int64_t j = 0; j < n; j++) {
        double norm = 0;
#pragma omp simd reduction(+ : norm)
        for (int64_t i = 0; i < n; i++)
            norm += o->gram[j * n + i] * o->gram[j * n + i];
        norms[j] = norm;
        diagonal[j] = o->gram[j * n + j];
    }
    while (o->count < most && (anchors[o->count] = best_anchor(o, norms, diagonal, key)) >= 0)
        project_out(o, anchors[o->count], norms, diagonal);
    for (int64_t c = 0; c < o->count; c++) {
        memcpy(o->targets + c * n, o->gram + anchors[c] * n, (size_t)n * sizeof(double));
        for (int d = 0; d < o->count; d++)
            o->coupling[c * o->count + d] = o->targets[c * n + anchors[d]];
        o->parts[c * n + anchors[c]] = 1;
    }
}

/* HALS. */
static void solve_parts(const outline *o) {
    int64_t n = o->n;
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int64_t c = 0; c < o->count; c++) {
            const double *coupling = o->coupling + c * o->count;
            double *residual = memcpy(o->work, o->targets + c * n, (size_t)n * sizeof(double));
            dgemv_("N", &o->n, &o->count, &minus, o->parts, &o->n, coupling, &one, &plus, residual,
                   &one, 1);
            for (int j = 0; j < n && coupling[c] > 0; j++) {
                double value = o->parts[c * n + j] + residual[j] / coupling[c];
                o->parts[c * n + j] = value > 0 ? value : 0;
            }
        }
}

/* W becomes the least-squares weights of the parts, whatever their signs. False if the parts are
 * too close to dependent. */
static bool solve_weights(const outline *o) {
    int count = o->count, info = 0;
    times_transposed(o, o->parts, o->parts, count, o->coupling);
    for (int i = 0; i < count * count; i++) {
        o->inverse[i] = i % (count + 1) == 0;
        o->coupling[i] *= 1 + 1e-6 * o->inverse[i];
    }
    dposv_("L", &count, &count, o->coupling, &count, o->inverse, &count, &info, 1);
    if (info != 0)
        return false;
    dgemm_("N", "N", &o->n, &count, &count, &plus, o->parts, &o->n, o->inverse, &count, &zero,
           o->mix, &o->n, 1, 1);
    times_transposed(o, o->mix, o->gram, o->n, o->targets);
    times_transposed(o, o->targets, o->mix, count, o->coupling);
    return true;
}

static void reduce_to(outline *o, int k, uint64_t key) {
    if (o->count <= k)
        return;
    times_transposed(o, o->parts, o->parts, o->count, o->inverse);
    merge_parts((part_set){o->count, o->n, o->parts, o->coupling, o->inverse}, k, key);
    o->count = k;
}

static void refine(const outline *o) {
    for (int round = 0; round < REFINEMENTS && solve_weights(o); round++)
        solve_parts(o);
}

bool outline_parts(const double *gram, int n, int k, uint64_t key, double *parts,
                   parnmf_error *error) {
    int most = (int)min64(n, k + SPARE_ANCHORS);
    int64_t wide = (int64_t)most * n, square = (int64_t)most * most;
    SCOPED double *memory =
        allocate_zeroed(3 * wide + 2 * square + 4 * (int64_t)n, sizeof *memory, error);
    SCOPED int *anchors = allocate(most, sizeof *anchors, error);
    if (failed(error))
        return false;
    outline o = {gram, n, .parts = memory, .targets = memory + wide, .mix = memory + 2 * wide};
    o.coupling = memory + 3 * wide;
    o.inverse = o.coupling + square;
    o.work = o.inverse + square;
    choose_anchors(&o, most, key, anchors);
    if (o.count > 0) {
        solve_parts(&o);
        refine(&o);
        reduce_to(&o, k, key);
        refine(&o);
    }
    memset(parts, 0, (size_t)k * (size_t)n * sizeof *parts);
    memcpy(parts, o.parts, (size_t)o.count * (size_t)n * sizeof *parts);
    return true;
}
