#include "workflow/known/component_table.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/reading/file_head.h"
#include "io/stored/header.h"
#include "io/stored/stored_factor.h"

#include <string.h>

bool is_table(table_source source) {
    SCOPED_BY(head_free) file_head head = {.path = source.path, .options = &(input_options){0}};
    if (!source.path)
        return true;
    bool has_fields = head_read(&head, &(parnmf_error){0}) && head.bytes < head.end &&
                      head.bytes[strcspn(head.bytes, "\t,;\n")] != '\n';
    return !head.binary && (has_fields || has_extension(&head, " csv tsv tab txt "));
}

static bool check_count(component_table *table, int64_t k, parnmf_error *error) {
    table->k = (int)min64(k, PARNMF_MAX_K);
    return (k >= 1 && k <= PARNMF_MAX_K) ||
           fail(error, PARNMF_BAD_INPUT, "%s has %lld components, and 1 to %d are allowed",
                table->title, (long long)k, PARNMF_MAX_K);
}

static bool read_table(table_source source, component_table *table, parnmf_error *error) {
    input_options as_table = {
        .format = "table",
        .header = ANSWER_YES,
        .name_column = ANSWER_YES,
        .columns = "value:2-",
        .expected =
            "a table of components has a term and then a number for each component on every line"};
    parnmf_input file = {.path_count = 1, .paths = &source.path};
    SCOPED_BY(dataset_free) dataset data = {0};
    if (!input_read(MPI_COMM_SELF, 1, source.path ? &file : source.memory,
                    source.path ? &as_table : &(input_options){0}, &data, error) ||
        !check_count(table, data.block.cols, error))
        return false;
    const csr *x = &data.block.local;
    table->length = x->rows;
    table->values = allocate_zeroed(x->rows * table->k, sizeof(double), error);
    for (int64_t term = 0; table->values && term < x->rows; term++)
        for (int64_t p = x->offsets[term]; p < x->offsets[term + 1]; p++)
            table->values[term * table->k + csr_column(x, p)] = csr_value(x, p);
    /* Whether a table names genes by symbol or by ID shows only in the matching. */
    return names_append_all(&table->names, data.column_names.text, data.column_names.bytes,
                            error) &&
           names_append_all(&table->terms, data.row_names.text, data.row_names.bytes, error) &&
           names_append_all(&table->ids, data.row_names.text, data.row_names.bytes, error);
}

static bool open_model(component_table *table, parnmf_error *error) {
    const h5_file *file = &table->file;
    json_auto_t *attributes = header_read(file, error);
    if (!attributes || !h5_array_open(file, "H", &table->h, error) ||
        !check_count(table, table->h.rows, error) ||
        !h5_read_list(file, "column_names", &table->terms, error) ||
        !h5_read_list(file, "column_ids", &table->ids, error))
        return false;
    table->length = table->h.cols;
    if (table->terms.count > 0 && table->terms.count != table->length)
        return fail(error, PARNMF_BAD_INPUT, "%s: H has %lld columns, but there are %lld names",
                    table->title, (long long)table->length, (long long)table->terms.count);
    if (table->ids.count != table->terms.count)
        names_free(&table->ids);
    const json_t *names = json_object_get(attributes, "component_names"), *name = NULL;
    for (size_t c = 0; json_is_string(name = json_array_get(names, c)); c++)
        names_append(&table->names, json_string_value(name), json_string_length(name), error);
    return !failed(error);
}

bool component_table_open(MPI_Comm comm, table_source source, component_table *table,
                          parnmf_error *error) {
    table->title = source_title(source);
    if (all_reduce_int64(comm, is_table(source), MPI_MIN))
        read_table(source, table, error);
    else if (h5_open(comm, source.path, &table->file, error))
        open_model(table, error);
    return agree(comm, error);
}

void component_table_free(component_table *table) {
    names_free(&table->names);
    names_free(&table->terms);
    names_free(&table->ids);
    release(&table->values);
    h5_array_close(&table->h);
    h5_close(&table->file);
}

bool component_table_match(const component_table *table, const dataset *data, preparation *plan,
                           parnmf_error *error) {
    column_facts given = {table->length, &table->terms, .ids = &table->ids};
    column_facts own = {data->block.cols, &data->column_names, .ids = &data->column_ids};
    parnmf_error cause = {0};
    if (preparation_match(&given, &own, plan, &cause) || cause.status == PARNMF_NO_MEMORY)
        return pass_on(&cause, error);
    if (has_column_names(&given) && has_column_names(&own))
        return fail(error, PARNMF_BAD_INPUT,
                    "%s names none of the matrix's columns: its first term is '%s', and theirs "
                    "'%s'. If the terms are the matrix's rows, add `transpose`",
                    table->title, names_get(given.names, 0), names_get(own.names, 0));
    return fail(
        error, PARNMF_BAD_INPUT,
        "%s has %lld terms and the matrix %lld columns, and %s has no names to match them by",
        table->title, (long long)given.cols, (long long)own.cols,
        has_column_names(&own) ? table->title : "the matrix");
}

bool component_table_place(const component_table *table, const preparation *plan, range columns,
                           int64_t stride, double *values, parnmf_error *error) {
    int64_t k = table->k, step = scan_step_rows(k);
    SCOPED double *read = allocate(step * k, sizeof *read, error);
    for (int64_t first = 0; read && first < table->length; first += step) {
        range terms = {first, min64(step, table->length - first)};
        if (!table->values && !(factor_read_rows(&table->h, true, terms, read, error) &&
                                factor_check_rows(&table->h, true, terms, read, error)))
            return false;
        const double *block = table->values ? table->values + first * k : read;
        for (int64_t j = 0; j < terms.count; j++) {
            int64_t place = preparation_target(plan, first + j) - columns.first;
            if (place >= 0 && place < columns.count)
                memcpy(values + place * stride, block + j * k, (size_t)k * sizeof *values);
        }
    }
    return read != NULL;
}
