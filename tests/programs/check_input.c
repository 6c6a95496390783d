/* Inputs in memory. Each form of a seeded matrix must give its entries, texts must give what a file
 * of them gives, and misuse must be refused on all ranks. The arguments are that file, and
 * one for check_locale. */
#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "io/describe.h"
#include "io/text/c_locale.h"

#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { COLS = 600, MOST_ROWS = 300, CELLS = COLS * MOST_ROWS, THREADS = 3 };

static const input_options as_it_is = {0};

static double entry_at(int64_t row, int64_t column) {
    uint64_t bits = mix_bits(random_key(random_key(1, row), column));
    return bits % 3 == 0 || row % 7 == 3 ? 0 : (double)(bits >> 56) + 0.5;
}

/* This rank's rows, in several forms. Rank 1 has none. */
typedef struct {
    range rows;
    double by_rows[CELLS], values[2 * CELLS];
    float by_columns[CELLS];
    int64_t offsets[COLS + 1];
    int32_t indices[2 * CELLS];
} forms;

static void fill_dense(forms *f) {
    int rank = comm_rank(MPI_COMM_WORLD);
    f->rows.count = rank == 1 ? 0 : MOST_ROWS / (rank + 1);
    f->rows.first = sum_below(MPI_COMM_WORLD, f->rows.count);
    for (int64_t i = 0; i < f->rows.count; i++)
        for (int64_t j = 0; j < COLS; j++) {
            f->by_rows[i * COLS + j] = entry_at(f->rows.first + i, j);
            f->by_columns[j * f->rows.count + i] = (float)f->by_rows[i * COLS + j];
        }
}

/* An untidy one has its indices backwards, its zeros, and each value as two halves. */
static parnmf_csr compress(forms *f, bool by_column, bool untidy) {
    parnmf_csr x = {by_column ? COLS : f->rows.count, by_column ? f->rows.count : COLS, f->offsets,
                    .columns32 = f->indices, .values64 = f->values};
    int64_t count = 0;
    for (int64_t i = 0; i < x.rows; f->offsets[++i] = count)
        for (int64_t step = 0; step < (1 + untidy) * x.cols; step++) {
            int64_t j = untidy ? x.cols - 1 - step % x.cols : step;
            f->indices[count] = (int32_t)j;
            f->values[count] = f->by_rows[by_column ? j * COLS + i : i * COLS + j] / (1 + untidy);
            count += untidy || f->values[count] != 0;
        }
    return x;
}

static dataset read_or_abort(parnmf_input input, const input_options *options) {
    parnmf_error error = {0};
    dataset data;
    if (!input_read(MPI_COMM_WORLD, THREADS, &input, options, &data, &error))
        fprintf(stderr, "%s\n", error.message);
    assert(!failed(&error) && csr_is_clean(&data.block.local, 1));
    return data;
}

static void expect_entries(const row_block *block, bool transposed) {
    const csr *x = &block->local;
    for (int64_t i = 0, p = 0; i < x->rows; i++)
        for (int64_t j = 0; j < x->cols; j++) {
            double value = p < x->offsets[i + 1] && csr_column(x, p) == j ? csr_value(x, p++) : 0;
            int64_t row = block->first_row + i;
            assert(value == (transposed ? entry_at(j, row) : entry_at(row, j)));
        }
}

static void expect_matrix(parnmf_input input, range rows, bool borrowed) {
    SCOPED_BY(dataset_free) dataset data = read_or_abort(input, &as_it_is);
    assert(data.block.first_row == rows.first && data.block.local.rows == rows.count);
    assert(data.block.cols == COLS && (rows.count == 0 || data.borrowed == borrowed));
    expect_entries(&data.block, false);
    SCOPED_BY(dataset_free)
    dataset turned = read_or_abort(input, &(input_options){.transpose = true});
    assert(turned.block.rows == COLS && turned.block.cols == data.block.rows && !turned.borrowed);
    expect_entries(&turned.block, true);
    SCOPED_BY(matrix_description_free) matrix_description d = {0};
    parnmf_error error = {0};
    assert(matrix_describe(MPI_COMM_WORLD, THREADS, &input, &as_it_is, 1 << 20, &d, &error));
    assert(d.statistics.entries == data.block.entries);
}

static void check_forms(forms *f) {
    for (int form = 0; form < 4; form++) {
        bool by_column = form & 1, untidy = form & 2;
        parnmf_csr x = compress(f, by_column, untidy);
        expect_matrix((parnmf_input){.csr = by_column ? NULL : &x, .csc = by_column ? &x : NULL},
                      f->rows, form == 0);
    }
    int64_t rows = f->rows.count;
    expect_matrix(
        (parnmf_input){.dense = &(parnmf_dense){rows, COLS, COLS, 1, .values64 = f->by_rows}},
        f->rows, false);
    expect_matrix((parnmf_input){.dense = &(parnmf_dense){rows, COLS, 1, rows, f->by_columns}},
                  f->rows, false);
}

/* Preparation leaves the caller's arrays alone, and new rows are matched to a model by name. */
static void check_names(void) {
    const double values[] = {3, 5, 4}, backwards[] = {4, 5, 3};
    const parnmf_csr x = {1, 3, (int64_t[]){0, 3}, (int32_t[]){0, 1, 2}, .values64 = values};
    parnmf_input input = {.csr = &x,
                          .row_names = (const char *[]){"only"},
                          .column_names = (const char *[]){"cat", "the", "dog"}};
    input_options options = {.prepare = {.tfidf = true, .stop_words = {1, {"english"}}}};
    SCOPED_BY(dataset_free) dataset data = read_or_abort(input, &options);
    assert(!data.borrowed && values[0] == 3 && data.block.cols == 2);
    assert(!strcmp(names_get(&data.row_names, 0), "only"));
    assert(!strcmp(names_get(&data.column_names, 1), "dog"));
    input = (parnmf_input){.dense = &(parnmf_dense){1, 3, 3, 1, .values64 = backwards},
                           .column_names = (const char *[]){"dog", "fish", "cat"}};
    SCOPED_BY(dataset_free) dataset matched = {0};
    int64_t count = 0;
    assert(input_read_like(MPI_COMM_WORLD, 1, &input, &as_it_is, &data, &matched, &count,
                           &(parnmf_error){0}));
    for (int j = 0; j < 2; j++)
        assert(count == 2 && fabs(csr_value(&data.block.local, j) - (3 + j) / 5.0) < 1e-15 &&
               csr_value(&matched.block.local, j) == csr_value(&data.block.local, j));
}

typedef struct {
    text_file file;
    range lines; /* this rank's */
    pthread_t caller;
} line_source;

static int next_text(parnmf_text *next, void *context) {
    line_source *source = context;
    assert(pthread_equal(source->caller, pthread_self()) && uselocale(0) == LC_GLOBAL_LOCALE);
    for (text_block line; source->file.lines < range_end(source->lines) &&
                          text_next_line(&source->file, &line, &(parnmf_error){0});)
        if (line.first_line > source->lines.first) {
            *next = (parnmf_text){line.begin, (size_t)(line.end - line.begin - 1), "a name"};
            return 1;
        }
    return 0;
}

static uint64_t fingerprint(const row_block *x) {
    return rows_fingerprint(x->comm, rows_hash(&x->local, x->first_row, 1), x->rows, x->cols);
}

static void check_texts(const char *path) {
    SCOPED_BY(restore_locale) locale_t before = use_c_locale();
    const input_options options = {.prepare.for_text = {true, true, true, true}};
    SCOPED_BY(dataset_free) dataset filed = read_or_abort((parnmf_input){1, &path}, &options);
    line_source source = {.caller = pthread_self()};
    source.lines =
        even_share(filed.block.rows, comm_size(MPI_COMM_WORLD), comm_rank(MPI_COMM_WORLD));
    assert(text_open(&source.file, path, &(parnmf_error){0}));
    SCOPED_BY(dataset_free)
    dataset given =
        read_or_abort((parnmf_input){.read_text = next_text, .text_context = &source}, &options);
    text_close(&source.file);
    assert(given.block.first_row == source.lines.first && given.block.entries > 0);
    assert(given.row_names.count == source.lines.count && given.column_weights);
    assert(fingerprint(&given.block) == fingerprint(&filed.block));
    assert(!memcmp(given.column_names.text, filed.column_names.text,
                   (size_t)filed.column_names.bytes));
}

/* The host's locale has a decimal comma, and the calling thread alone is put in the C locale, as
 * the public calls do. Every value in the file is 1.5, in so many digits that strtod reads it. */
static void check_locale(const char *path) {
    assert(setlocale(LC_NUMERIC, "comma") && strtod("1.5", NULL) == 1);
    SCOPED_BY(restore_locale) locale_t before = use_c_locale();
    SCOPED_BY(dataset_free) dataset data = read_or_abort((parnmf_input){1, &path}, &as_it_is);
    assert(data.block.entries > 0);
    for (int64_t p = 0; p < csr_entries(&data.block.local); p++)
        assert(csr_value(&data.block.local, p) == 1.5);
}

/* The last rank gives `bad`, and the others `good`. */
static void expect_refusal(parnmf_input good, parnmf_input bad, const char *message) {
    bool last = comm_rank(MPI_COMM_WORLD) + 1 == comm_size(MPI_COMM_WORLD);
    parnmf_error error = {0};
    dataset data;
    assert(!input_read(MPI_COMM_WORLD, THREADS, last ? &bad : &good, &as_it_is, &data, &error));
    if (!strstr(error.message, message))
        fprintf(stderr, "'%s' lacks '%s'\n", error.message, message);
    assert(strstr(error.message, message));
}

/* Gives its context again and again, or fails if there is none. */
static int endless_text(parnmf_text *next, void *context) {
    *next = (parnmf_text){context, context ? strlen(context) : 0};
    return context ? 1 : -1;
}

static void check_misuse(void) {
    const int64_t offsets[] = {0, 1, 2};
    const int32_t columns[] = {0, 1};
    const float values[] = {1, 2, 3, NAN};
    const parnmf_input good = {.csr = &(parnmf_csr){2, 2, offsets, columns, NULL, values}};
    const parnmf_input dense = {.dense = &(parnmf_dense){2, 2, 2, 1, values}};
    const struct {
        parnmf_csr x;
        const char *message;
    } faults[] = {{{2, 2, NULL, columns, NULL, values}, "offsets that begin at 0"},
                  {{2, 2, offsets, NULL, NULL, values}, "one array of columns"},
                  {{2, 2, (int64_t[]){0, 9, 2}, columns, NULL, values}, "offsets fall"},
                  {{2, 2, offsets, (int32_t[]){0, 2}, NULL, values}, "but there are 2"},
                  {{2, 2, offsets, columns, NULL, (float[]){1, -1}}, "is -1: values must be"}};
    for (int i = 0; i < LENGTH_OF(faults); i++) {
        expect_refusal(good, (parnmf_input){.csr = &faults[i].x}, faults[i].message);
        expect_refusal((parnmf_input){.csc = good.csr}, (parnmf_input){.csc = &faults[i].x},
                       faults[i].message);
    }
    expect_refusal(dense, dense, "row 1, column 1 (counting from 0) is nan");
    expect_refusal(good, (parnmf_input){0}, "exactly one");
    expect_refusal(good, (parnmf_input){.csr = good.csr, .dense = dense.dense}, "exactly one");
    expect_refusal(good, (parnmf_input){1, (const char *[]){NULL}}, "path_count paths");
    expect_refusal(good, (parnmf_input){.csr = good.csr, .row_names = (const char *[]){"a", NULL}},
                   "is NULL");
    parnmf_input failing = {.read_text = endless_text};
    parnmf_input latin = {.read_text = endless_text, .text_context = "caf\xe9"};
    expect_refusal(failing, failing, "text 0 (counting from 0) of rank 0 could not be read");
    expect_refusal(latin, latin, "text 0 (counting from 0) of rank 0 is not UTF-8");
    if (comm_size(MPI_COMM_WORLD) == 1)
        return;
    expect_refusal(good, dense, "kind of input");
    expect_refusal(good, (parnmf_input){.csr = &(parnmf_csr){0, 3}}, "number of columns");
    expect_refusal(good,
                   (parnmf_input){.csr = good.csr, .column_names = (const char *[]){"a", "b"}},
                   "names of the columns");
}

int main(int argc, char **argv) {
    static forms f;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    fill_dense(&f);
    check_forms(&f);
    check_names();
    check_texts(argv[1]);
    check_misuse();
    check_locale(argv[2]);
    MPI_Finalize();
    return 0;
}
