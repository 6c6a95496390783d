/* The step for a row w with unknown cells. Over its known cells j, with y = w'h[j], the loss is
 * w'Gw / 2 - b'w plus a constant; exactly under Frobenius, and near the present w under KL:
 *
 *     Frobenius:  G = sum of h[j] h[j]'                 b = sum of x[j] h[j]
 *     KL:         G = sum of x[j] / y^2 h[j] h[j]'      b = sum of (2 x[j] / y - 1) h[j]
 *
 * So each row has a Gram matrix of its own. If the unknown cells are the listed ones, the sums
 * begin with those over all cells, from the row_problem, and the unknown cells are taken off. */
#pragma once

#include "gram.h"
#include "product.h"

enum { ENTRY_BATCH = 64, MOST_PIVOT_PASSES = 8, NEWTON_SCRATCH_ROWS = 12 /* beside G */ };

typedef struct {
    int k, width;
    vector *gram, *target; /* G, of stride rows, and b */
    real cells, total;     /* how many are known, and their sum */
} row_system;

static real *gram_row(const row_system *s, int64_t c) {
    return (real *)(s->gram + c * s->width);
}

/* Rows of the fixed factor, each with a weight. */
typedef struct {
    const vector *rows[ENTRY_BATCH];
    real weights[ENTRY_BATCH];
    int count;
} weighted_rows;

/* As gram_patch, but for weighted rows from anywhere, and in the working precision. */
UNROLLED void weighted_patch(const weighted_rows *list, int64_t component, int64_t column,
                             const row_system *s, int components, int vectors) {
    vector sums[GRAM_COMPONENTS][GRAM_VECTORS] = {0};
    for (int i = 0; i < list->count; i++) {
        const real *factors = (const real *)list->rows[i] + component;
        FOR_UNROLLED (int v = 0; v < vectors; v++) {
            vector weighted = list->weights[i] * list->rows[i][column + v];
            FOR_UNROLLED (int p = 0; p < components; p++)
                sums[p][v] += factors[p] * weighted;
        }
    }
    FOR_UNROLLED (int p = 0; p < components; p++)
        FOR_UNROLLED (int v = 0; v < vectors; v++)
            s->gram[(component + p) * s->width + column + v] += sums[p][v];
}

/* Adds to some of G's rows, as far as the square of LANES x LANES on the diagonal. */
UNROLLED void weighted_band(const weighted_rows *list, int component, const row_system *s,
                            int components) {
    int columns = component / LANES + 1, column = 0;
    for (; column + 2 <= columns; column += 2)
        weighted_patch(list, component, column, s, components, 2);
    if (column < columns)
        weighted_patch(list, component, column, s, components, 1);
}

static void add_outer_products(const weighted_rows *list, const row_system *s) {
    for (int component = 0; list->count > 0 && component < s->k; component += GRAM_COMPONENTS)
        if (s->k - component > GRAM_COMPONENTS / 2)
            weighted_band(list, component, s, GRAM_COMPONENTS);
        else
            weighted_band(list, component, s, GRAM_COMPONENTS / 2);
}

/* Under KL. The floor keeps a y that is far too small from overflowing. */
UNROLLED real inverse_of_model(const vector *own, const vector *h, real x, int width) {
    vector dot = {0};
    for (int v = 0; v < width; v++)
        dot += own[v] * h[v];
    return 1 / at_least(sum_each(&dot, 1), splat(REAL_TINY + x / (1 << 20)))[0];
}

/* Adds the entries to b, and lists the rows that they add to G. */
UNROLLED void list_batch(const product_job *job, const entry *entries, int count, const vector *own,
                         row_system *s, weighted_rows *list, int width) {
    vector in_registers[STRIP] = {0}, *target = width <= STRIP ? in_registers : s->target;
    const vector *fixed = job->fixed;
    parnmf_missing missing = job->missing;
    int cells = 0, listed = 0;
    real total = 0;
    for (const entry *e = entries; e < entries + count; e++) {
        const vector *h = fixed + e->index * (int64_t)width;
        prefetch_vectors(fixed + e[PREFETCH_AHEAD].index * (int64_t)width, width);
        int sign = cell_sign(missing, (double)e->value);
        real curvature = (real)sign, weight = e->value;
        if (own) {
            real inverse = inverse_of_model(own, h, e->value, width);
            curvature = e->value * inverse * inverse;
            weight = 2 * e->value * inverse - (real)sign;
        }
        cells += sign;
        total += e->value;
        for (int v = 0; v < width; v++)
            target[v] += weight * h[v];
        list->rows[listed] = h;
        list->weights[listed] = curvature;
        listed += curvature != 0;
    }
    for (int v = 0; width <= STRIP && v < width; v++)
        s->target[v] += in_registers[v];
    s->cells += (real)cells;
    s->total += total;
    list->count = listed;
}

static void add_batch(const product_job *job, const entry *entries, int count, const vector *own,
                      row_system *s) {
    weighted_rows list;
    if (s->width <= STRIP)
        WITH_CONSTANT(s->width, list_batch, job, entries, count, own, s, &list);
    else
        list_batch(job, entries, count, own, s, &list, s->width);
    add_outer_products(&list, s);
}

/* From this rank's entries of a row, on top of `gram` unless that is NULL. */
static row_system build_system(const product_job *job, int64_t row, const void *gram,
                               void **scratch) {
    int width = job->stride / LANES;
    size_t row_bytes = (size_t)width * sizeof(vector);
    row_system s = {.k = job->k, .width = width};
    s.gram = take_vectors(scratch, (int64_t)job->stride * width);
    s.target = memset(take_vectors(scratch, width), 0, row_bytes);
    if (gram)
        memcpy(s.gram, gram, (size_t)job->stride * row_bytes);
    else
        memset(s.gram, 0, (size_t)job->stride * row_bytes);
    const vector *own = job->moving ? (const vector *)job->moving + row * width : NULL;
    for (int64_t p = job->x->offsets[row], end = job->x->offsets[row + 1]; p < end;
         p += ENTRY_BATCH)
        add_batch(job, (const entry *)job->x->entries + p, (int)min64(ENTRY_BATCH, end - p), own,
                  &s);
    for (int64_t i = 1; i < width; i++)
        for (int64_t j = 0; j < i; j++)
            transpose_square(s.gram + i * LANES * width + j, width, s.gram + j * LANES * width + i,
                             width);
    return s;
}

/* A system travels as system_size numbers: G's lower triangle, b, cells and total. */
static void pack_systems(const product_job *job, range rows, void *out, void *scratch) {
    WITHOUT_DENORMALS;
    real *next = out;
    for (int64_t row = rows.first; row < range_end(rows); row++) {
        void *free_space = scratch;
        row_system s = build_system(job, row, NULL, &free_space);
        for (int c = 0; c < s.k; next += ++c)
            memcpy(next, gram_row(&s, c), (size_t)(c + 1) * sizeof *next);
        memcpy(next, s.target, (size_t)s.k * sizeof *next);
        next[s.k] = s.cells;
        next[s.k + 1] = s.total;
        next += s.k + 2;
    }
}

static void add_packed_system(const real *next, row_system *s) {
    for (int c = 0; c < s->k; next += ++c) {
        for (int d = 0; d < c; d++)
            gram_row(s, d)[c] = gram_row(s, c)[d] += next[d];
        gram_row(s, c)[c] += next[c];
    }
    for (int c = 0; c < s->k; c++)
        ((real *)s->target)[c] += next[c];
    s->cells += next[s->k];
    s->total += next[s->k + 1];
}

/* The sweep operator, which frees weight c or binds it again. For the free weights, b then holds
 * their solution and G minus their inverse. For the bound ones, b holds minus the gradient. */
UNROLLED void pivot_on(const row_system *s, int c, vector *restrict spare, int width) {
    vector *restrict gram = s->gram, *restrict scaled = spare, *restrict before = spare + width;
    vector_bits lanes;
    FOR_UNROLLED (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    real inverse = 1 / ((real *)gram)[(int64_t)c * width * LANES + c], sign = inverse > 0 ? 1 : -1;
    real target = ((real *)s->target)[c];
    for (int v = 0; v < width; v++) {
        vector_bits others = lanes != c - v * LANES;
        before[v] = gram[c * width + v];
        scaled[v] = choose(others, before[v] * inverse, splat(-sign * inverse));
        s->target[v] = keep_where(others, s->target[v]) - target * scaled[v];
    }
    for (int64_t r = 0; r < s->k; r++)
        for (int v = 0; v < width; v++)
            gram[r * width + v] = keep_where(lanes != c - v * LANES, gram[r * width + v]) -
                                  ((real *)before)[r] * scaled[v];
    for (int v = 0; v < width; v++)
        gram[c * width + v] = sign * scaled[v];
}

static void pivot(const row_system *s, int c, vector *spare) {
    if (s->width <= STRIP)
        WITH_CONSTANT(s->width, pivot_on, s, c, spare);
    else
        pivot_on(s, c, spare, s->width);
}

/* Non-negative least squares by principal pivoting, from the weights that `is_free` guesses to be
 * positive. It is corrected in place. The first `frozen` weights stay at 0. */
static void solve_system(const row_system *s, int frozen, real *is_free, vector *spare) {
    const real *b = (const real *)s->target;
    for (int c = 0; c < s->k; c++) {
        is_free[c] = c >= frozen && is_free[c] > 0 && gram_row(s, c)[c] > 0;
        if (is_free[c] > 0)
            pivot(s, c, spare);
    }
    bool changed = true;
    for (int pass = 0; changed && pass < MOST_PIVOT_PASSES; pass++) {
        changed = false;
        for (int c = frozen; c < s->k; c++)
            if (is_free[c] > 0 ? b[c] < 0 : b[c] > 0 && gram_row(s, c)[c] > 0) {
                pivot(s, c, spare);
                is_free[c] = 1 - is_free[c];
                changed = true;
            }
    }
}

static double row_size(const row_system *s, row_problem problem) {
    double mean = s->cells > 0 ? (double)(s->total / s->cells) : 0,
           size = mean * problem.size_per_value;
    return size > 1 ? size : 1;
}

/* Adds the penalties and the prior to the system, and leaves what it added to G's diagonal and to
 * b. A slight pull toward the start keeps G positive definite through its rounding. */
static void add_penalties(const row_system *s, row_problem problem, const vector *start,
                          vector *diagonal, vector *target) {
    real damping = (real)fmax(4 * s->k * (double)REAL_EPSILON, 1e-9);
    real pull =
        (real)((problem.pull + problem.pull_per_cell * (double)s->cells) / row_size(s, problem));
    const real *all_cells = problem.gram;
    for (int64_t c = 0; c < (int64_t)s->width * LANES; c++)
        ((real *)diagonal)[c] =
            damping * (all_cells ? all_cells[c * s->width * LANES + c] : gram_row(s, c)[c]);
    for (int v = 0; v < s->width; v++) {
        vector typical = ((const vector *)problem.typical)[v];
        target[v] = diagonal[v] * start[v] - ((const vector *)problem.linear)[v] +
                    keep_where(typical > 0, pull / typical);
        diagonal[v] += ((const vector *)problem.quadratic)[v] + REAL_TINY +
                       keep_where(typical > 0, pull / typical / typical);
        s->target[v] += target[v];
    }
    for (int c = 0; c < s->k; c++)
        gram_row(s, c)[c] += ((real *)diagonal)[c];
}

typedef struct {
    double cells, size; /* as in row_problem */
    double fit;         /* w'Gw / 2 - b'w at the new row */
    double variance; /* the trace of the inverse of G with its penalties, over the free weights */
    double degrees;  /* of freedom: how many of the weights the data have decided */
} newton_outcome;

/* Writes the new row to `next`. Under KL no weight falls by more than half, since the quadratic
 * holds only nearby, and would lead on to y = 0. */
static newton_outcome newton_step(const update_job *job, int64_t row, vector *next, void *scratch) {
    row_system s = build_system(&job->product, row, job->problem.gram, &scratch);
    s.cells += (real)job->problem.unlisted_cells;
    for (int64_t i = 0; job->inbox && i < packed_length(job->inbox, row); i++) {
        int64_t place = packed_index(job->inbox, job->inbox->offsets[row] + i);
        add_packed_system((const real *)job->received + place * system_size(s.k), &s);
    }
    int64_t width = s.width;
    const vector *start = (const vector *)job->extrapolated + row * width;
    vector *diagonal = take_vectors(&scratch, width), *added = take_vectors(&scratch, width);
    vector *target = take_vectors(&scratch, width), *is_free = take_vectors(&scratch, width);
    add_penalties(&s, job->problem, start, diagonal, added);
    for (int v = 0; v < width; v++) {
        next[v] = job->product.moving ? start[v] / 2 : splat(0); /* the bounds, for now */
        is_free[v] = start[v];
        target[v] = s.target[v];
    }
    memcpy(next, (const vector *)job->current + row * width, (size_t)job->frozen * sizeof(real));
    for (int c = 0; c < (job->product.moving ? s.k : job->frozen); c++)
        for (int v = 0; v < width; v++)
            s.target[v] -= ((real *)next)[c] * s.gram[c * width + v];
    solve_system(&s, job->frozen, (real *)is_free, scratch);

    vector fit = {0};
    for (int v = 0; v < width; v++) {
        next[v] += keep_where(is_free[v] > 0, positive_part(s.target[v]));
        vector gradient = keep_where(is_free[v] == 0, -s.target[v]);
        fit += next[v] * ((gradient - target[v] - diagonal[v] * next[v]) / 2 + added[v]);
    }
    newton_outcome outcome = {
        .cells = (double)s.cells, .size = row_size(&s, job->problem), .fit = lane_sum(fit)};
    for (int c = 0; c < s.k; c++) {
        real freed = ((real *)is_free)[c], variance = -freed * gram_row(&s, c)[c];
        outcome.variance += (double)variance;
        outcome.degrees += (double)(freed - ((real *)diagonal)[c] * variance);
    }
    return outcome;
}
