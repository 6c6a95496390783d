#include "sparse/planted.h"

#include "base/memory.h"
#include "base/random.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <string.h>

static const double COMMON_SHARE = 0.2; /* of words, drawn from the whole vocabulary */
static const double ZIPF_SHIFT = 2.7;   /* Mandelbrot's: it flattens the head as in real text */
static const double LENGTH_SIGMA = 0.7;
static const double MOST_FILLED = 0.75; /* of a row; the last rare words take too long to turn up */

enum {
    LENGTH_PERIOD = 65521
}; /* a prime, so that no partition of the rows falls in step with it */
enum { LENGTH_STREAM, DOCUMENT_STREAM };

static uint64_t stream_key(const corpus_shape *shape, int stream, int64_t row) {
    return random_key(random_key(random_key(0, shape->seed), stream), row);
}

/* Lengths */

static double log_normal(uint64_t key) {
    double radius = sqrt(-2 * log(random_uniform(random_key(key, 0))));
    return exp(LENGTH_SIGMA * radius * cos(2 * M_PI * random_uniform(random_key(key, 1))));
}

static double exact_offset(const planted_corpus *corpus, int64_t row) {
    int64_t periods = row / corpus->period;
    return (double)periods * corpus->offsets[corpus->period] +
           corpus->offsets[row % corpus->period];
}

int64_t planted_offset(const planted_corpus *corpus, int64_t row) {
    return llround(exact_offset(corpus, row));
}

static void scale_lengths(planted_corpus *corpus, const double *draws, double scale) {
    double mean = (double)corpus->shape.entries / (double)corpus->shape.rows;
    double least = fmin(1, mean), most = MOST_FILLED * (double)corpus->shape.cols;
    for (int64_t i = 0; i < corpus->period; i++) {
        double length = scale * mean * draws[i];
        length = length < least ? least : length;
        corpus->offsets[i + 1] = corpus->offsets[i] + (length < most ? length : most);
    }
}

/* Bisects for the scale at which the lengths, held within their bounds, add up as asked. */
static void fit_lengths(planted_corpus *corpus, const double *draws) {
    double low = 0, high = 1000;
    for (int step = 0; step < 64; step++) {
        double scale = (low + high) / 2;
        scale_lengths(corpus, draws, scale);
        int64_t entries = planted_offset(corpus, corpus->shape.rows);
        if (entries == corpus->shape.entries)
            return;
        *(entries < corpus->shape.entries ? &low : &high) = scale;
    }
}

/* Words */

/* Word i of `count` has a chance close to 1 / (i + ZIPF_SHIFT), from a density whose integral can
 * be inverted, so that drawing needs no table. */
typedef struct {
    int64_t count;
    double log_span;
} zipf_law;

static zipf_law zipf_over(int64_t count) {
    return (zipf_law){count, log1p((double)count / ZIPF_SHIFT)};
}

static double zipf_chance(zipf_law law, int64_t word) {
    return log1p(1 / ((double)word + ZIPF_SHIFT)) / law.log_span;
}

static int64_t zipf_draw(zipf_law law, double uniform) {
    return min64((int64_t)(ZIPF_SHIFT * (exp(uniform * law.log_span) - 1)), law.count - 1);
}

/* Places are the columns before they are shuffled: each topic's words in a run, commonest first. */
static range places_of(const corpus_shape *shape, int64_t topic) {
    return even_share(shape->cols, shape->topics, topic);
}

/* The commonest words overall are the topics' first words, then their second words, and so on. */
static int64_t place_of_common(const corpus_shape *shape, int64_t word) {
    return places_of(shape, word % shape->topics).first + word / shape->topics;
}

static int64_t column_of(const planted_corpus *corpus, int64_t place) {
    return place * corpus->stride % corpus->shape.cols;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* Steps of the golden ratio spread any run of places evenly. */
static int64_t golden_stride(int64_t cols) {
    int64_t stride = llround(0.6180339887498949 * (double)cols);
    while (common_divisor(cols, stride) != 1)
        stride++;
    return stride;
}

void planted_topic(const planted_corpus *corpus, int topic, float *h) {
    const corpus_shape *shape = &corpus->shape;
    range own = places_of(shape, topic);
    zipf_law common_law = zipf_over(shape->cols), own_law = zipf_over(own.count);
    for (int64_t word = 0; word < shape->cols; word++)
        h[column_of(corpus, place_of_common(shape, word))] =
            (float)(COMMON_SHARE * zipf_chance(common_law, word));
    for (int64_t word = 0; word < own.count; word++)
        h[column_of(corpus, own.first + word)] +=
            (float)((1 - COMMON_SHARE) * zipf_chance(own_law, word));
}

/* Documents */

typedef struct {
    int topics[2];
    double second_share;
    range places[2];
    zipf_law laws[2], common_law;
} document;

static document choose_topics(const corpus_shape *shape, uint64_t key) {
    /* Half of the documents have one topic alone. */
    document d = {.second_share = fmax(0, random_uniform(random_key(key, -1)) - 0.5),
                  .common_law = zipf_over(shape->cols)};
    for (int i = 0; i < 2; i++) {
        d.topics[i] = (int)(random_key(key, -2 - i) % (uint64_t)shape->topics);
        d.places[i] = places_of(shape, d.topics[i]);
        d.laws[i] = zipf_over(d.places[i].count);
    }
    return d;
}

static int64_t draw_place(const corpus_shape *shape, const document *d, uint64_t key) {
    double source = random_uniform(key) - COMMON_SHARE, position = random_uniform(mix_bits(key));
    if (source < 0)
        return place_of_common(shape, zipf_draw(d->common_law, position));
    bool second = source < d->second_share * (1 - COMMON_SHARE);
    return d->places[second].first + zipf_draw(d->laws[second], position);
}

/* A hash table that is in column order, so that no row needs sorting: a column's home slot is in
 * proportion to the column, and collisions move to the right in order. Count 0 is a free slot. */
typedef struct {
    int32_t column;
    uint32_t count;
} tally;

enum { HOMES_PER_WORD = 4, SLOTS_PER_WORD = HOMES_PER_WORD + 1 };

/* True if the column is new. */
static bool tally_add(tally *slot, int32_t column) {
    while (slot->count && slot->column < column)
        slot++;
    if (slot->count && slot->column == column) {
        slot->count++;
        return false;
    }
    for (tally moving = {column, 1}; moving.count; slot++) {
        tally displaced = *slot;
        *slot = moving;
        moving = displaced;
    }
    return true;
}

/* Draws words until `length` are distinct, and returns how many it drew. */
static int64_t draw_words(const planted_corpus *corpus, const document *d, uint64_t key,
                          int64_t length, tally *slots) {
    memset(slots, 0, (size_t)length * SLOTS_PER_WORD * sizeof *slots);
    double spread = (double)(HOMES_PER_WORD * length) / (double)corpus->shape.cols;
    int64_t words = 0;
    for (int64_t distinct = 0; distinct < length; words++) {
        int64_t column = column_of(corpus, draw_place(&corpus->shape, d, random_key(key, words)));
        distinct += tally_add(slots + (int64_t)(spread * (double)column), (int32_t)column);
    }
    return words;
}

static void make_row(const planted_corpus *corpus, range rows, int64_t row, tally *slots,
                     const csr *x, float *w) {
    uint64_t key = stream_key(&corpus->shape, DOCUMENT_STREAM, rows.first + row);
    document d = choose_topics(&corpus->shape, key);
    int64_t entry = x->offsets[row], end = x->offsets[row + 1];
    double words = (double)draw_words(corpus, &d, key, end - entry, slots);
    for (const tally *slot = slots; entry < end; slot++) {
        x->columns32[entry] = slot->column;
        x->values32[entry] = (float)slot->count;
        entry += slot->count != 0;
    }
    if (w) {
        float *weights = w + row * corpus->shape.topics;
        memset(weights, 0, (size_t)corpus->shape.topics * sizeof *weights);
        weights[d.topics[0]] += (float)(words * (1 - d.second_share));
        weights[d.topics[1]] += (float)(words * d.second_share);
    }
}

bool planted_rows(const planted_corpus *corpus, range rows, int threads, csr *x, float *w,
                  parnmf_error *error) {
    int64_t first = planted_offset(corpus, rows.first), longest = 0;
    int64_t entries = planted_offset(corpus, range_end(rows)) - first;
    if (!csr_allocate(x, rows.count, corpus->shape.cols, entries, PARNMF_SINGLE, error))
        return false;
    for (int64_t row = 0; row < rows.count; row++) {
        x->offsets[row + 1] = planted_offset(corpus, rows.first + row + 1) - first;
        longest = max64(longest, x->offsets[row + 1] - x->offsets[row]);
    }
    int64_t slots_each = round_up(SLOTS_PER_WORD * longest, 16); /* whole cache lines */
    SCOPED tally *slots = allocate(threads * slots_each, sizeof *slots, error);
    if (!slots)
        return false;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 64)
    for (int64_t row = 0; row < rows.count; row++)
        make_row(corpus, rows, row, slots + omp_get_thread_num() * slots_each, x, w);
    return true;
}

/* The corpus */

static bool check_shape(const corpus_shape *shape, parnmf_error *error) {
    const int64_t most_count = 1000000000000000; /* so that doubles hold the offsets exactly */
    if (shape->cols > INT32_MAX || max64(shape->rows, shape->entries) > most_count)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "a generated corpus has at most %d columns, and 1e15 rows and non-zeros",
                    INT32_MAX);
    if (shape->topics < 1 || shape->topics > min64(min64(shape->rows, shape->cols), PARNMF_MAX_K))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "k is %d, but it must be from 1 to %d and within the shape, %" PRId64
                    " x %" PRId64,
                    shape->topics, PARNMF_MAX_K, shape->rows, shape->cols);
    double half = floor((double)shape->rows * (double)shape->cols / 2);
    if (shape->entries < 1 || (double)shape->entries > half)
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "%" PRId64 " non-zeros were asked for, but a generated corpus has from 1 to "
                    "half of its cells, here %.0f",
                    shape->entries, half);
    return true;
}

bool planted_create(corpus_shape shape, planted_corpus *corpus, parnmf_error *error) {
    if (!check_shape(&shape, error))
        return false;
    int64_t period = min64(shape.rows, LENGTH_PERIOD);
    *corpus = (planted_corpus){shape, golden_stride(shape.cols), period,
                               allocate_zeroed(period + 1, sizeof(double), error)};
    SCOPED double *draws = allocate(period, sizeof *draws, error);
    if (!corpus->offsets || !draws)
        return false;
    for (int64_t i = 0; i < period; i++)
        draws[i] = log_normal(stream_key(&shape, LENGTH_STREAM, i));
    fit_lengths(corpus, draws);
    return true;
}

void planted_free(planted_corpus *corpus) {
    release(&corpus->offsets);
}
