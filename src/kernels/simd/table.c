/* One kernel table. The build compiles this file for each precision and instruction set. */
#include "solve.h"

static size_t scratch_bytes(int stride) {
    int64_t rows = max64(update_scratch_rows(stride / LANES), 2 * GRAM_ROWS);
    rows = max64(rows, kl_scratch_rows(stride));
    return (size_t)max64(rows, TILE_ROWS + stride + NEWTON_SCRATCH_ROWS) * (size_t)stride *
           sizeof(real);
}

static double multiply(const product_job *job, range rows, void *out, void *scratch) {
    WITHOUT_DENORMALS;
    int width = job->stride / LANES;
    double loss = 0;
    for (int64_t row = rows.first; row < range_end(rows); row += slab_rows(width)) {
        range piece = {row, min64(slab_rows(width), range_end(rows) - row)};
        vector *place = (vector *)out + row * width;
        loss += product_rows(job, piece, out == job->moving ? scratch : place);
        if (out == job->moving)
            memcpy(place, scratch, (size_t)(piece.count * width) * sizeof *place);
    }
    return loss;
}

static void multiply_add(const product_job *job, range rows, void *out) {
    WITHOUT_DENORMALS;
    int width = job->stride / LANES;
    plain_product(job->x, rows, job->fixed, width, true, (vector *)out + rows.first * width);
}

static double accumulate(const product_job *job, range rows, void *out, void *scratch) {
    WITHOUT_DENORMALS;
    int width = job->stride / LANES;
    vector *product = scratch;
    double loss = 0;
    for (int64_t row = rows.first; row < range_end(rows); row++) {
        if (packed_length(job->x, row) == 0)
            continue;
        loss += product_rows(job, (range){row, 1}, product);
        for (int v = 0; v < width; v++)
            ((vector *)out)[row * width + v] += product[v];
    }
    return loss;
}

static void widen(const void *from, int64_t count, double scale, double *to) {
    for (int64_t i = 0; i < count; i++)
        to[i] = (double)((const real *)from)[i] * scale;
}

static void narrow(const double *from, int64_t count, double scale, void *to) {
    for (int64_t i = 0; i < count; i++)
        ((real *)to)[i] = (real)(from[i] * scale);
}

/* Sums x * model and x log(x / model) over the entries, where model = moving[row]'fixed[index]. */
static entry_sums measure(const product_job *job, range rows, void *scratch) {
    const entry *entries = job->x->entries;
    const real *fixed = job->fixed;
    int64_t stride = job->stride;
    double *own = scratch;
    entry_sums sums = {0};
    for (int64_t row = rows.first; row < range_end(rows); row++) {
        widen((const real *)job->moving + row * stride, stride, 1, own);
        double cross[LANES] = {0};
        for (int64_t p = job->x->offsets[row]; p < job->x->offsets[row + 1]; p++) {
            prefetch_vectors((const vector *)(fixed + entries[p + PREFETCH_AHEAD].index * stride),
                             (int)stride / LANES);
            const real *other = fixed + entries[p].index * stride;
            double dot[LANES] = {0}, value = (double)entries[p].value, model = 0;
            for (int64_t c = 0; c < stride; c += LANES)
#pragma omp simd
                for (int lane = 0; lane < LANES; lane++)
                    dot[lane] += own[c + lane] * (double)other[c + lane];
#pragma omp simd
            for (int lane = 0; lane < LANES; lane++)
                cross[lane] += value * dot[lane];
            for (int lane = 0; (job->with_loss || job->missing) && lane < LANES; lane++)
                model += dot[lane];
            if (job->with_loss && value > 0)
                sums.log_term += model > 0 ? value * log(value / model) : value;
            if (job->missing) {
                sums.y_sum += cell_sign(job->missing, value) * model;
                sums.y_squares += cell_sign(job->missing, value) * model * model;
            }
        }
        for (int lane = 0; lane < LANES; lane++)
            sums.cross += cross[lane];
    }
    return sums;
}

extern const kernel_table DOUBLE_TABLE;

static void gram(const void *factor, int stride, range rows, bool exact, double *sums,
                 void *scratch) {
    WITHOUT_DENORMALS;
    for (int64_t row = rows.first; row < range_end(rows); row += GRAM_ROWS) {
        int64_t count = min64(GRAM_ROWS, range_end(rows) - row);
        const real *block = (const real *)factor + row * stride;
        if (exact && !DOUBLE_PRECISION) {
            widen(block, count * stride, 1, scratch);
            DOUBLE_TABLE.gram(scratch, stride, (range){0, count}, true, sums, NULL);
        } else {
            add_gram((const vector *)block, count, stride / LANES, stride, sums);
        }
    }
}

static void rotate(void *factor, int stride, range rows, const void *matrix, void *scratch) {
    WITHOUT_DENORMALS;
    int width = stride / LANES;
    vector *in = take_vectors(&scratch, (int64_t)ROTATE_ROWS * width), *out = scratch;
    memset(in, 0, (size_t)(ROTATE_ROWS * width) * sizeof *in);
    for (int64_t row = rows.first; row < range_end(rows); row += ROTATE_ROWS) {
        vector *place = (vector *)factor + row * width;
        size_t bytes = (size_t)(min64(ROTATE_ROWS, range_end(rows) - row) * width) * sizeof *in;
        rotate_rows(memcpy(in, place, bytes), width, matrix, out);
        memcpy(place, out, bytes);
    }
}

const kernel_table TABLE = {
    .name = TARGET_NAME,
    .precision = DOUBLE_PRECISION ? PARNMF_DOUBLE : PARNMF_SINGLE,
    .stride_multiple = LANES > COMPONENT_BLOCK ? LANES : COMPONENT_BLOCK,
    .scratch_bytes = scratch_bytes,
    .multiply = multiply,
    .multiply_add = multiply_add,
    .accumulate = accumulate,
    .pack_systems = pack_systems,
    .update = update,
    .solve = solve,
    .measure = measure,
    .gram = gram,
    .rotate = rotate,
    .widen = widen,
    .narrow = narrow,
};
