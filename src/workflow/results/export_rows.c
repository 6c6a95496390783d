#include "workflow/results/export_rows.h"

#include "analysis/row_sums.h"
#include "workflow/user_text.h"

#include <float.h>

enum { READABLE_DIGITS = 6 };

static void write_json_cell(FILE *out, const json_t *value) {
    if (json_is_string(value))
        write_cell(out, json_string_value(value));
    else if (json_is_integer(value))
        fprintf(out, "%lld", (long long)json_integer_value(value));
    else if (json_is_real(value))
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

static bool has_names(const json_t *attributes) {
    return json_array_size(json_object_get(attributes, "component_names")) > 0;
}

/* A table has a column of the topics' names only if the model names any. */
static void write_name_cell(FILE *out, const json_t *attributes, int topic) {
    if (has_names(attributes))
        putc_unlocked('\t', out);
    if (component_name(attributes, topic))
        write_cell(out, component_name(attributes, topic));
}

bool write_topic_lines(parnmf_job *job, const parnmf_model *model, const json_t *topics,
                       table_file *table) {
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
        if (has_names(model->attributes))
            write_fields(out, topic, !topic, (const char *const[]){"name", NULL});
        write_fields(out, topic, !topic, fields);
        if (consensus)
            write_fields(out, json_object_get(topic, "stability"), !topic, stability_fields);
        putc('\n', out);
    }
    return table_flush(table, &job->error);
}

bool write_term_lines(parnmf_job *job, const json_t *attributes, const json_t *topics,
                      table_file *table) {
    static const char *const fields[] = {"name", "weight", "share", NULL};
    FILE *out = table->pieces[0].stream;
    if (job->rank == 0)
        fprintf(out, "topic%s\trank\tterm\tweight\tshare\n", has_names(attributes) ? "\tname" : "");
    for (size_t i = 0; job->rank == 0 && i < json_array_size(topics); i++) {
        const json_t *topic = json_array_get(topics, i), *terms = json_object_get(topic, "terms");
        for (size_t place = 0; place < json_array_size(terms); place++) {
            write_json_cell(out, json_object_get(topic, "topic"));
            write_name_cell(out, attributes,
                            (int)json_integer_value(json_object_get(topic, "topic")) - 1);
            fprintf(out, "\t%zu", place + 1);
            write_fields(out, json_array_get(terms, place), false, fields);
            putc('\n', out);
        }
    }
    return table_flush(table, &job->error);
}

static void write_group_lines(FILE *out, const json_t *attributes, const json_t *field,
                              const json_t *group) {
    static const char *const figures[] = {"prevalence", "standard_error", "low", "high"};
    for (size_t c = 0; c < json_array_size(json_object_get(group, "prevalence")); c++) {
        write_json_cell(out, json_object_get(field, "field"));
        write_fields(out, group, false, (const char *const[]){"group", "documents", NULL});
        fprintf(out, "\t%zu", c + 1);
        write_name_cell(out, attributes, (int)c);
        for (int i = 0; i < LENGTH_OF(figures); i++) {
            putc('\t', out);
            write_json_cell(out, json_array_get(json_object_get(group, figures[i]), c));
        }
        putc('\n', out);
    }
}

bool write_prevalence_lines(parnmf_job *job, const exported_model *source, table_file *table) {
    const json_t *fields = source->prevalence, *attributes = source->model->attributes;
    FILE *out = table->pieces[0].stream;
    if (job->rank == 0)
        fprintf(out, "field\tgroup\tdocuments\ttopic%s\tprevalence\tstandard_error\tlow\thigh\n",
                has_names(attributes) ? "\tname" : "");
    for (size_t f = 0; job->rank == 0 && f < json_array_size(fields); f++) {
        const json_t *field = json_array_get(fields, f), *groups = json_object_get(field, "groups");
        for (size_t g = 0; g < json_array_size(groups); g++)
            write_group_lines(out, attributes, field, json_array_get(groups, g));
    }
    return table_flush(table, &job->error);
}

/* Writes the cells after a row's name. It may spoil the row. */
typedef struct cell_writer {
    void (*write)(FILE *out, double *row, int k, const struct cell_writer *cells);
    int count;                /* of topics, or of digits */
    const double *lengths;    /* of the components */
    const json_t *attributes; /* of the model */
} cell_writer;

static void write_run(const factor_scan *scan, parnmf_factor which, const name_list *names,
                      range run, cell_writer cells, FILE *out) {
    int k = scan->source.k;
    for (int64_t i = run.first; i < range_end(run); i++) {
        char label[LABEL_SIZE];
        write_cell(out, name_or_label(names, i, which, scan->rows.first, label));
        cells.write(out, scan->values + i * k, k, &cells);
        putc_unlocked('\n', out);
    }
}

static bool write_rows(parnmf_job *job, const exported_model *source, parnmf_factor which,
                       factor_source factor, cell_writer cells, table_file *table) {
    SCOPED_BY(scan_close)
    factor_scan scan = scan_open_in_order(factor, &job->error);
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

static void write_top_topics(FILE *out, double *row, int k, const cell_writer *cells) {
    for (int c = 0; c < k; c++)
        row[c] *= cells->lengths[c];
    double total = row_total(row, k), largest = total;
    for (int place = 0; place < cells->count; place++) {
        if (largest > 0)
            largest = row_heaviest(row, k);
        if (largest == 0) {
            fputs_unlocked(has_names(cells->attributes) ? "\t\t\t\t" : "\t\t\t", out);
            continue;
        }
        int topic = 0;
        while (row[topic] != largest)
            topic++;
        row[topic] = 0;
        write_number_cell(out, topic + 1, READABLE_DIGITS);
        write_name_cell(out, cells->attributes, topic);
        write_number_cell(out, largest / cells->lengths[topic], READABLE_DIGITS);
        write_number_cell(out, largest / total, READABLE_DIGITS);
    }
}

bool write_document_lines(parnmf_job *job, const exported_model *source, int most,
                          table_file *table) {
    const json_t *attributes = source->model->attributes;
    most = (int)min64(most, source->model->contents.k);
    if (job->rank == 0) {
        FILE *out = table->pieces[0].stream;
        fputs("document", out);
        for (int place = 1; place <= most; place++) {
            fprintf(out, "\ttop%d_topic", place);
            if (has_names(attributes))
                fprintf(out, "\ttop%d_name", place);
            fprintf(out, "\ttop%d_weight\ttop%d_share", place, place);
        }
        putc('\n', out);
    }
    return write_rows(job, source, PARNMF_W, source->normalized.factors[PARNMF_W],
                      (cell_writer){write_top_topics, most, source->normalized.lengths, attributes},
                      table);
}

// NOLINTNEXTLINE(readability-non-const-parameter): cell_writer sets the signature
static void write_all_topics(FILE *out, double *row, int k, const cell_writer *cells) {
    for (int c = 0; c < k; c++)
        write_number_cell(out, row[c], cells->count);
}

static void write_topic_heading(FILE *out, const char *corner, const parnmf_model *model) {
    fputs(corner, out);
    for (int c = 0; c < model->contents.k; c++)
        if (component_name(model->attributes, c))
            write_name_cell(out, model->attributes, c);
        else
            fprintf(out, "\ttopic_%d", c + 1);
    putc('\n', out);
}

bool write_marker_lines(parnmf_job *job, const parnmf_model *model, table_file *table) {
    const marker_table *markers = &model->contents.markers;
    int k = model->contents.k;
    FILE *out = table->pieces[0].stream;
    if (job->rank == 0)
        write_topic_heading(out, "gene", model);
    range own = even_share(markers->genes.count, job->ranks, job->rank);
    for (int64_t j = own.first; j < range_end(own); j++) {
        write_cell(out, names_get(&markers->genes, j));
        for (int c = 0; c < k; c++)
            fprintf(out, "\t%.*g", READABLE_DIGITS, markers->scores[j * k + c]);
        putc('\n', out);
    }
    return table_flush(table, &job->error);
}

bool write_factor_lines(parnmf_job *job, const exported_model *source, parnmf_factor which,
                        table_file *table) {
    if (job->rank == 0)
        write_topic_heading(table->pieces[0].stream, which == PARNMF_W ? "document" : "term",
                            source->model);
    int digits =
        source->model->contents.precision == PARNMF_DOUBLE ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    return write_rows(job, source, which, exported_factor(&source->normalized, which),
                      (cell_writer){write_all_topics, digits}, table);
}
