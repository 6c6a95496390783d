#include "workflow/results/export_rows.h"

#include "analysis/row_sums.h"
#include "workflow/user_text.h"

#include <float.h>

enum { READABLE_DIGITS = 6 };

static void write_json_cell(FILE *out, const json_t *value) {
    if (json_is_string(value))
        write_cell(out, json_string_value(value));
    else if (json_is_number(value))
        fprintf(out, "%.*g", READABLE_DIGITS, json_number_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "yes" : "no", out);
}

/* A tab and a cell for each key: the object's value, or, with no object, the key itself. */
static void write_fields(FILE *out, const json_t *object, bool header, const char *const *keys) {
    for (; *keys; keys++) {
        putc('\t', out);
        if (header)
            fputs(*keys, out);
        else
            write_json_cell(out, json_object_get(object, *keys));
    }
}

bool write_topic_lines(parnmf_job *job, const json_t *topics, table_file *table) {
    static const char *const fields[] = {
        "share", "nearest_topic", "nearest_cosine", "near_duplicate", "own_term", "own_document",
        NULL};
    static const char *const stability_fields[] = {"mean_cosine", "min_cosine",    "silhouette",
                                                   "found",       "weight_spread", NULL};
    FILE *out = table->pieces[0].stream;
    bool consensus = json_is_object(json_object_get(json_array_get(topics, 0), "stability"));
    for (size_t line = 0; job->rank == 0 && line <= json_array_size(topics); line++) {
        const json_t *topic = line > 0 ? json_array_get(topics, line - 1) : NULL;
        if (topic)
            write_json_cell(out, json_object_get(topic, "topic"));
        else
            fputs("topic", out);
        write_fields(out, topic, !topic, fields);
        if (consensus)
            write_fields(out, json_object_get(topic, "stability"), !topic, stability_fields);
        putc('\n', out);
    }
    return table_flush(table, &job->error);
}

bool write_term_lines(parnmf_job *job, const json_t *topics, table_file *table) {
    static const char *const fields[] = {"name", "weight", "share", NULL};
    FILE *out = table->pieces[0].stream;
    if (job->rank == 0)
        fputs("topic\trank\tterm\tweight\tshare\n", out);
    for (size_t i = 0; job->rank == 0 && i < json_array_size(topics); i++) {
        const json_t *topic = json_array_get(topics, i), *terms = json_object_get(topic, "terms");
        for (size_t place = 0; place < json_array_size(terms); place++) {
            write_json_cell(out, json_object_get(topic, "topic"));
            fprintf(out, "\t%zu", place + 1);
            write_fields(out, json_array_get(terms, place), false, fields);
            putc('\n', out);
        }
    }
    return table_flush(table, &job->error);
}

/* Writes the cells after a row's name. It may spoil the row. */
typedef struct {
    void (*write)(FILE *out, double *row, int k, int detail);
    int detail;
} cell_writer;

static void write_run(const factor_scan *scan, parnmf_factor which, const name_list *names,
                      range run, cell_writer cells, FILE *out) {
    int k = scan->source.k;
    for (int64_t i = run.first; i < range_end(run); i++) {
        char label[LABEL_SIZE];
        write_cell(out, name_or_label(names, i, which, scan->rows.first, label));
        cells.write(out, scan->values + i * k, k, cells.detail);
        putc_unlocked('\n', out);
    }
}

static bool write_rows(parnmf_job *job, const exported_model *source, parnmf_factor which,
                       cell_writer cells, table_file *table) {
    SCOPED_BY(scan_close)
    factor_scan scan = scan_open_in_order(source->normalized.factors[which], &job->error);
    while (scan_next(&scan, &job->error)) {
        SCOPED_BY(names_free) name_list names = {0};
        if (model_names(job, source->model, which, scan.rows, &names)) {
#pragma omp parallel for num_threads(job->threads)
            for (int p = 0; p < table->piece_count; p++)
                write_run(&scan, which, &names, even_share(scan.rows.count, table->piece_count, p),
                          cells, table->pieces[p].stream);
        }
        table_flush(table, &job->error);
    }
    return !failed(&job->error);
}

static void write_top_topics(FILE *out, double *row, int k, int most) {
    double total = row_total(row, k), heaviest = total;
    for (int place = 0; place < most; place++) {
        if (heaviest > 0)
            heaviest = row_heaviest(row, k);
        if (heaviest == 0) {
            fputs_unlocked("\t\t\t", out);
            continue;
        }
        int topic = 0;
        while (row[topic] != heaviest)
            topic++;
        row[topic] = 0;
        write_number_cell(out, topic + 1, READABLE_DIGITS);
        write_number_cell(out, heaviest, READABLE_DIGITS);
        write_number_cell(out, heaviest / total, READABLE_DIGITS);
    }
}

bool write_document_lines(parnmf_job *job, const exported_model *source, int most,
                          table_file *table) {
    most = (int)min64(most, source->model->contents.k);
    if (job->rank == 0) {
        FILE *out = table->pieces[0].stream;
        fputs("document", out);
        for (int place = 1; place <= most; place++)
            fprintf(out, "\ttopic_%d\tweight_%d\tshare_%d", place, place, place);
        putc('\n', out);
    }
    return write_rows(job, source, PARNMF_W, (cell_writer){write_top_topics, most}, table);
}

// NOLINTNEXTLINE(readability-non-const-parameter): cell_writer sets the signature
static void write_all_topics(FILE *out, double *row, int k, int digits) {
    for (int c = 0; c < k; c++)
        write_number_cell(out, row[c], digits);
}

static void write_topic_heading(FILE *out, const char *corner, int k) {
    fputs(corner, out);
    for (int topic = 1; topic <= k; topic++)
        fprintf(out, "\ttopic_%d", topic);
    putc('\n', out);
}

bool write_marker_lines(parnmf_job *job, const model_contents *model, table_file *table) {
    const marker_table *markers = &model->markers;
    FILE *out = table->pieces[0].stream;
    if (job->rank == 0)
        write_topic_heading(out, "gene", model->k);
    range own = even_share(markers->genes.count, job->ranks, job->rank);
    for (int64_t j = own.first; j < range_end(own); j++) {
        write_cell(out, names_get(&markers->genes, j));
        for (int c = 0; c < model->k; c++)
            fprintf(out, "\t%.*g", READABLE_DIGITS, markers->scores[j * model->k + c]);
        putc('\n', out);
    }
    return table_flush(table, &job->error);
}

bool write_factor_lines(parnmf_job *job, const exported_model *source, parnmf_factor which,
                        table_file *table) {
    if (job->rank == 0)
        write_topic_heading(table->pieces[0].stream, which == PARNMF_W ? "document" : "term",
                            source->model->contents.k);
    int digits =
        source->model->contents.precision == PARNMF_DOUBLE ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    return write_rows(job, source, which, (cell_writer){write_all_topics, digits}, table);
}
