/* Checks every kernel, entry by entry, against the plain loops in this file. It takes each table
 * that this CPU runs and the wide ones emulated, and prints the name of each. */
#include "kernel_fixture.h"

#include <stdio.h>
#include <string.h>

enum { MOST_K = 150, SWEEPS = 3 };

#define MOMENTUM 0.5

extern const kernel_table emulated256_single_kernels, emulated256_double_kernels,
    emulated512_single_kernels, emulated512_double_kernels;

static product_job describe_product(const fixture *f, const void *moving) {
    return (product_job){.k = f->k,
                         .stride = f->stride,
                         .x = &f->x,
                         .fixed = f->fixed,
                         .moving = moving,
                         .sorted_below = f->cols};
}

typedef enum { PLAIN, ADDED, KL, KL_IN_PLACE, PRODUCT_KINDS } product_kind;

static void check_product(const fixture *f, product_kind kind) {
    SCOPED void *before = make_moving(f, 6);
    SCOPED void *out = make_moving(f, 6);
    product_job job = describe_product(f, kind == KL ? before : kind == KL_IN_PLACE ? out : NULL);
    if (kind == ADDED)
        f->table->multiply_add(&job, f->part, out);
    else
        f->table->multiply(&job, f->part, out, f->scratch);
    for (int64_t i = f->part.first; i < range_end(f->part); i++) {
        double weights[MOST_K], wanted[MOST_K] = {0};
        read_row(f, before, i, kind == ADDED ? wanted : weights);
        add_product(f, &f->x, i, f->fixed, job.moving ? weights : NULL, wanted);
        expect_row(f, job.moving ? "the KL product" : "the product", out, i, wanted, NULL);
    }
    expect_others_kept(f, out, before);
}

static void check_entry_sums(const fixture *f) {
    SCOPED void *moving = make_moving(f, 6);
    double cross = 0, log_term = 0, log_size = 0, weights[MOST_K];
    for (int64_t i = f->part.first; i < range_end(f->part); i++) {
        read_row(f, moving, i, weights);
        for (int64_t p = f->x.offsets[i]; p < f->x.offsets[i + 1]; p++) {
            double x = packed_value(&f->x, p);
            double model = dot(f, weights, f->fixed, packed_index(&f->x, p));
            cross += x * model;
            log_term += x * log(x / model);
            log_size += x * (1 + fabs(log(x / model)));
        }
    }
    /* `measure` works in double, whatever the table's precision. */
    double finer = DBL_EPSILON / precision_epsilon(f->x.precision);
    product_job job = describe_product(f, moving);
    expect(f, "<X, WH>", f->table->measure(&job, f->part, f->scratch).cross, cross, cross * finer);
    job.with_loss = true;
    entry_sums sums = f->table->measure(&job, f->part, f->scratch);
    expect(f, "<X, WH> beside the loss", sums.cross, cross, cross * finer);
    expect(f, "the measured log term", sums.log_term, log_term, log_size * finer);
    expect(f, "the product's log term", f->table->multiply(&job, f->part, moving, f->scratch),
           log_term, log_size);
}

/* Sums start at 1, to show that the kernels add to them. */
static double *make_sums(int64_t count) {
    double *sums = allocate(count, sizeof *sums, &error);
    for (int64_t i = 0; i < count; i++)
        sums[i] = 1;
    return sums;
}

static void expect_gram(const fixture *f, const void *dense, const double *gram, bool exact) {
    double finer = exact ? DBL_EPSILON / precision_epsilon(f->x.precision) : 1;
    for (int c = 0; c < f->k; c++)
        for (int d = 0; d <= c; d++) {
            double wanted = 1 + column_product(f, dense, f->part, c, d);
            expect(f, "the Gram matrix", gram[c * f->stride + d], wanted, wanted * finer);
        }
}

static void check_gram(const fixture *f, bool exact) {
    SCOPED void *dense = make_dense(f, f->rows, 6, 1);
    SCOPED double *gram = make_sums((int64_t)f->stride * f->stride);
    f->table->gram(dense, f->stride, f->part, exact, gram, f->scratch);
    expect_gram(f, dense, gram, exact);
}

static void check_rotate_and_widen(const fixture *f) {
    SCOPED void *before = make_moving(f, 6);
    SCOPED void *dense = make_moving(f, 6);
    SCOPED void *square = make_dense(f, f->stride, 7, 1);
    f->table->rotate(dense, f->stride, f->part, square, f->scratch);
    double wanted[MOST_K];
    for (int64_t i = f->part.first; i < range_end(f->part); i++) {
        memset(wanted, 0, sizeof wanted);
        for (int c = 0; c < f->k; c++)
            for (int d = 0; d < f->k; d++)
                wanted[d] += at(f, before, i, c) * at(f, square, c, d);
        expect_row(f, "a rotated row", dense, i, wanted, NULL);
    }
    expect_others_kept(f, dense, before);
    f->table->widen(before, f->k, 4, wanted);
    f->table->narrow(wanted, f->k, 2, dense);
    for (int c = 0; c < f->k; c++) {
        expect(f, "a widened number", wanted[c], 4 * at(f, before, 0, c), 0);
        expect(f, "a narrowed number", at(f, dense, 0, c), 8 * at(f, before, 0, c), 0);
    }
}

/* The gradient of the Frobenius row_problem, without its term from the product. */
static double slope(const fixture *f, const double *h, int c) {
    return dot(f, h, f->gram, c) + at(f, f->linear, 0, c) + at(f, f->quadratic, 0, c) * h[c];
}

static double curvature(const fixture *f, int c) {
    return at(f, f->gram, c, c) + at(f, f->quadratic, 0, c);
}

static void hals_step(const fixture *f, const double *product, double *h, double *sizes) {
    for (int c = 0; c < f->k; c++)
        sizes[c] = (product[c] + slope(f, h, c)) / curvature(f, c);
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int i = 0; i < f->k; i++) {
            int c = sweep % 2 ? f->k - 1 - i : i;
            h[c] = fmax(0, h[c] + (product[c] - slope(f, h, c)) / curvature(f, c));
        }
}

static void frobenius_mu_step(const fixture *f, const double *product, double *h, double *sizes) {
    for (int c = 0; c < f->k; c++)
        sizes[c] = h[c] * product[c] / slope(f, h, c);
    memcpy(h, sizes, (size_t)f->k * sizeof *h);
}

/* The (1, 1) Pade approximant of ratio^power. */
static double near_power(double ratio, double power) {
    return (2 + (1 + power) * (ratio - 1)) / (2 + (1 - power) * (ratio - 1));
}

static void kl_step(const fixture *f, const update_job *job, const double *product, double *h,
                    double *sizes) {
    kl_tempering t = job->tempering ? *job->tempering : (kl_tempering){0};
    if (!job->tempering && job->rule == RULE_AMU_KL)
        t.least_share = job->least_share;
    double total = 0, new_total = 0, counts[MOST_K];
    for (int c = 0; c < f->k; c++)
        total += h[c] * product[c];
    for (int c = 0; c < f->k; c++) {
        double ratio = product[c] / (at(f, f->linear, 0, c) + at(f, f->quadratic, 0, c) * h[c]);
        double count = h[c] * product[c] * near_power(ratio, t.overrelaxation);
        counts[c] = pow(fmax(count, t.least_share * total) + t.added_count, 1 - t.temperature);
        new_total += counts[c];
    }
    for (int c = 0; c < f->k; c++) {
        double count = counts[c] * (job->tempering ? total / new_total : 1);
        double b = at(f, f->linear, 0, c);
        h[c] = sizes[c] = 2 * count / (b + sqrt(b * b + 4 * at(f, f->quadratic, 0, c) * count));
    }
}

static bool is_kl(update_rule rule) {
    return rule == RULE_MU_KL || rule == RULE_AMU_KL;
}

/* Checks one updated row, and adds its share of update_sums.fit, and that share's size, to `fit`.
 */
static void expect_step(const fixture *f, const update_job *job, int64_t i, const void *last,
                        const void *start, double fit[2]) {
    double h[MOST_K], product[MOST_K] = {0}, sizes[MOST_K] = {0};
    read_row(f, job->rule == RULE_KEEP ? last : start, i, h);
    if (job->stored_products)
        read_row(f, job->stored_products, i, product);
    else
        add_product(f, &f->x, i, f->fixed, is_kl(job->rule) ? h : NULL, product);
    if (job->inbox)
        add_product(f, &f->inbox, i, f->received, NULL, product);
    if (job->rule == RULE_HALS)
        hals_step(f, product, h, sizes);
    else if (job->rule == RULE_MU_FROBENIUS)
        frobenius_mu_step(f, product, h, sizes);
    else if (is_kl(job->rule))
        kl_step(f, job, product, h, sizes);
    expect_row(f, "an updated row", job->current, i, h, sizes);

    read_row(f, job->current, i, h);
    for (int c = 0; job->rule != RULE_KEEP && !is_kl(job->rule) && c < f->k; c++) {
        fit[0] += h[c] * (dot(f, h, f->gram, c) / 2 - product[c]);
        fit[1] += h[c] * (dot(f, h, f->gram, c) / 2 + product[c]);
    }
    for (int c = 0; c < f->k; c++) {
        double step = MOMENTUM * (h[c] - at(f, last, i, c));
        sizes[c] = h[c] + at(f, last, i, c);
        if (is_kl(job->rule) && job->tempering)
            h[c] *= near_power(h[c] / at(f, last, i, c), MOMENTUM);
        else
            h[c] =
                is_kl(job->rule) && step < 0 ? h[c] * h[c] / (h[c] - step) : fmax(0, h[c] + step);
    }
    expect_row(f, "an extrapolated row", job->extrapolated, i, h, sizes);
}

static void expect_component_sums(const fixture *f, const update_job *job, const void *last,
                                  const double *found) {
    for (int c = 0; c < f->k; c++) {
        double sums[COMPONENT_SUMS] = {0};
        for (int64_t i = f->part.first; i < range_end(f->part); i++) {
            double further = at(f, job->extrapolated, i, c), now = at(f, job->current, i, c);
            sums[EXTRAPOLATED_SUM] += further;
            sums[EXTRAPOLATED_SQUARES] += further * further;
            sums[CURRENT_SUM] += now;
            sums[CURRENT_SQUARES] += now * now;
            sums[MOVED_SQUARES] += (now - at(f, last, i, c)) * (now - at(f, last, i, c));
        }
        for (int s = 0; s < COMPONENT_SUMS; s++)
            expect(f, "a component's sum", found[s * f->stride + c], 1 + sums[s], 1 + sums[s]);
    }
}

typedef enum { COMPUTED, WITH_INBOX, STORED, TEMPERED, PRODUCT_SOURCES } product_source;

static void check_update(const fixture *f, update_rule rule, product_source source) {
    SCOPED void *last = make_moving(f, 6);
    SCOPED void *current = make_moving(f, 6);
    SCOPED void *start = make_moving(f, 7);
    SCOPED void *extrapolated = make_moving(f, 7);
    SCOPED void *stored = make_dense(f, f->rows, 8, 10);
    SCOPED double *components = make_sums((int64_t)COMPONENT_SUMS * f->stride);
    SCOPED double *gram = make_sums((int64_t)f->stride * f->stride);
    const kl_tempering tempering = {
        .overrelaxation = 0.3, .least_share = 0.002, .added_count = 0.01, .temperature = 0.25};
    update_job job = {.product = describe_product(f, is_kl(rule) ? extrapolated : NULL),
                      .stored_products = source == STORED ? stored : NULL,
                      .inbox = source == WITH_INBOX ? &f->inbox : NULL,
                      .received = f->received,
                      .rule = rule,
                      .problem = {f->gram, f->linear, f->quadratic},
                      .sweeps = SWEEPS,
                      .momentum = MOMENTUM,
                      .least_share = 0.001,
                      .tempering = source == TEMPERED ? &tempering : NULL,
                      .current = current,
                      .extrapolated = extrapolated,
                      .with_gram = source == COMPUTED};
    update_sums sums = {.fit = 1, .components = components, .gram = gram};
    f->table->update(&job, f->part, &sums, f->scratch);
    double fit[2] = {1, 1};
    for (int64_t i = f->part.first; i < range_end(f->part); i++)
        expect_step(f, &job, i, last, start, fit);
    expect_others_kept(f, current, last);
    expect_others_kept(f, extrapolated, start);
    expect(f, "the fit", sums.fit, fit[0], fit[1]);
    expect_component_sums(f, &job, last, components);
    if (job.with_gram)
        expect_gram(f, extrapolated, gram, false);
}

/* The Karush-Kuhn-Tucker conditions: no gradient is negative, and where one is positive the weight
 * is next to nothing. Each gradient is `rising` less the product. */
static void expect_optimal(const fixture *f, const solve_job *job, int64_t i) {
    bool kl = job->loss == PARNMF_KL;
    double h[MOST_K] = {0}, product[MOST_K] = {0}, total = 0, gap = 0, steepest = 0;
    read_row(f, job->solutions, i, h);
    add_product(f, &f->x, i, f->fixed, kl ? h : NULL, product);
    for (int c = 0; c < f->k; c++) {
        double rising =
            kl ? at(f, f->linear, 0, c) + at(f, f->quadratic, 0, c) * h[c] : slope(f, h, c);
        expect(f, "a solved weight", h[c], fabs(h[c]), 0);
        steepest = fmax(steepest, product[c] / rising - 1);
        gap += h[c] * fabs(rising - product[c]);
        total += h[c] * rising;
    }
    double allowed = 20 * job->tol;
    if (!(steepest <= allowed && gap <= allowed * total))
        expect(f, "a solved row's distance from the optimum", fmax(steepest, gap / total), 0, 0);
}

static void check_solve(const fixture *f, parnmf_loss loss) {
    SCOPED void *before = make_moving(f, 6);
    SCOPED void *solutions = make_moving(f, 6);
    SCOPED double *units = make_sums(f->rows);
    solve_job job = {.product = describe_product(f, NULL),
                     .loss = loss,
                     .problem = {f->gram, f->linear, f->quadratic},
                     .row_units = units,
                     .penalty_unit = 1,
                     .tol = 1e-4,
                     .max_iter = 5000,
                     .solutions = solutions};
    int64_t unconverged = f->table->solve(&job, f->part, f->scratch);
    expect(f, "the count of unconverged rows", (double)unconverged, 0, 0);
    for (int64_t i = f->part.first; i < range_end(f->part); i++)
        expect_optimal(f, &job, i);
    expect_others_kept(f, solutions, before);
}

static void check_products_and_updates(const fixture *f, update_rule last_rule) {
    for (product_kind kind = PLAIN; kind < PRODUCT_KINDS; kind++)
        check_product(f, kind);
    for (update_rule rule = RULE_KEEP; rule <= last_rule; rule++)
        check_update(f, rule, COMPUTED);
}

static void check_dense_x(fixture *f) {
    packed_rows *x = &f->x;
    size_t size = real_size(x->precision);
    x->dense_cols = f->cols;
    x->dense = allocate_zeroed(round_up(f->rows, DENSE_ROWS) * f->cols, size, &error);
    for (int64_t i = 0; i < f->rows; i++)
        for (int64_t p = x->offsets[i]; p < x->offsets[i + 1]; p++)
            f->table->narrow(&(double){packed_value(x, p)}, 1, 1,
                             (char *)x->dense +
                                 (size_t)dense_place(x, i, packed_index(x, p)) * size);
    for (product_kind kind = PLAIN; kind < PRODUCT_KINDS; kind++)
        check_product(f, kind);
    check_update(f, RULE_HALS, WITH_INBOX);
    check_update(f, RULE_AMU_KL, WITH_INBOX);
    check_entry_sums(f);
}

/* More rows than a Gram block, and no multiple of a tile. */
static void check_small(const kernel_table *table, int k) {
    SCOPED_BY(fixture_free) fixture f = make_fixture(table, k, 103, 45);
    check_products_and_updates(&f, RULE_AMU_KL);
    for (product_source source = WITH_INBOX; source < PRODUCT_SOURCES; source++) {
        check_update(&f, RULE_HALS, source);
        check_update(&f, RULE_AMU_KL, source);
    }
    check_entry_sums(&f);
    check_gram(&f, false);
    check_gram(&f, true);
    check_rotate_and_widen(&f);
    check_dense_x(&f);
}

static void check_shapes(const kernel_table *table, int k) {
    SCOPED_BY(fixture_free) fixture few = make_fixture(table, k, k < 50 ? 53 : 7, 200);
    check_solve(&few, PARNMF_FROBENIUS);
    check_solve(&few, PARNMF_KL);
    /* Several slabs of rows. */
    SCOPED_BY(fixture_free) fixture tall = make_fixture(table, k, k < 50 ? 1700 : 600, 9);
    check_products_and_updates(&tall, RULE_HALS);
    check_dense_x(&tall);
    /* Rows that are summed in pieces. */
    SCOPED_BY(fixture_free) fixture wide = make_fixture(table, k, 7, 4200);
    check_products_and_updates(&wide, RULE_HALS);
    check_dense_x(&wide);
}

/* A fixed factor of over 8 MB is read by panels. */
static void check_panels(const kernel_table *table, int k) {
    int64_t row_bytes = kernels_stride(table, k) * (int64_t)real_size(table->precision);
    SCOPED_BY(fixture_free) fixture f = make_fixture(table, k, 11, 8500000 / row_bytes);
    check_product(&f, PLAIN);
    check_update(&f, RULE_HALS, COMPUTED);
}

/* Each k up to a vector and beyond, then each count of vectors up to a strip and beyond. The
 * emulated tables are compiled without optimization, so they take fewer. */
static void check_table(const kernel_table *table, bool emulated) {
    for (int k = 1; k < MOST_K; k += (k < 18 ? 1 : 13) * (emulated ? 5 : 1))
        check_small(table, k);
    check_shapes(table, 20);
    check_panels(table, MOST_K);
    if (!emulated) {
        check_shapes(table, 3);
        check_shapes(table, MOST_K);
        check_panels(table, 20);
    }
    printf("%s\n", table->name);
}

int main(void) {
    const char *names[] = {"portable", "avx2", "avx512"};
    for (int i = 0; i < LENGTH_OF(names); i++)
        for (parnmf_precision precision = PARNMF_SINGLE; precision <= PARNMF_DOUBLE; precision++) {
            setenv("PARNMF_KERNELS", names[i], 1);
            const kernel_table *table = kernels_select(precision, 1, &(parnmf_error){0});
            if (table)
                check_table(table, false);
        }
    const kernel_table *emulated[] = {&emulated256_single_kernels, &emulated256_double_kernels,
                                      &emulated512_single_kernels, &emulated512_double_kernels};
    for (int i = 0; i < LENGTH_OF(emulated); i++)
        check_table(emulated[i], true);
    fprintf(stderr, "%s\n", error.message);
    return failed(&error);
}
