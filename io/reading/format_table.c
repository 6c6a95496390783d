#include "io/reading/format_table.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/formats/csv/documents.h"
#include "io/stored/header.h"

#include <stdio.h>
#include <string.h>

/* In the order in which they are asked. */
static const matrix_format *const formats[] = {
    &tenx_h5_format,       &h5ad_format,     &npz_format,   &tenx_folder_format,
    &matrix_market_format, &jsonl_format,    &uci_format,   &svmlight_format,
    &csv_format,           &triplets_format, &table_format, &text_csv_format,
    &text_folder_format,   &text_format};

/* Files that users have, and that are not read. */
typedef struct {
    const char *what;
    const char *magic;      /* its first bytes, or NULL */
    const char *extensions; /* each between spaces */
    const char *way_out;
} refused_format;

static const refused_format refused[] = {
    {"a MATLAB file", "MATLAB ", " mat ", "load it with scipy.io.loadmat, then scipy.io.mmwrite"},
    {"a Parquet file", "PAR1\x15", " parquet ", "write it as CSV, with pandas or DuckDB"},
    {"an Arrow file", "ARROW1", " feather arrow ", "write it as CSV, with pandas or DuckDB"},
    {"a zarr store", NULL, " zarr ", "use anndata.read_zarr, then write_h5ad"},
    {"a Python pickle", "\x80", " pkl pickle joblib ", "write it with scipy.sparse.save_npz"},
    {"a NumPy array", "\x93NUMPY", " npy ", "use scipy.sparse.save_npz(name, csr_matrix(array))"},
    {"an R data file", NULL, " rds rda rdata ", "write it with Matrix::writeMM"},
    {"a spreadsheet", NULL, " xlsx xls ods ", "save the sheet as CSV UTF-8"},
    {"a loom file", NULL, " loom ", "use anndata.io.read_loom, then write_h5ad"},
    {"an archive", NULL, " tar tgz zip ", "unpack it first"}};

static bool check_not_refused(const file_head *head, parnmf_error *error) {
    if (!head->binary && !head->is_folder)
        return true;
    if (has_magic(head, "\x89HDF") && kind_of_file(MPI_COMM_SELF, head->path) != STORED_OTHER)
        return fail(
            error, PARNMF_BAD_INPUT,
            "%s is a model or other result of parnmf, not a matrix; 'parnmf info' describes "
            "it, and 'parnmf transform MODEL INPUT' applies a model to new rows",
            head->path);
    for (const refused_format *r = refused; r < refused + LENGTH_OF(refused); r++)
        if ((r->magic && has_magic(head, r->magic)) || has_extension(head, r->extensions))
            return fail(error, PARNMF_BAD_INPUT, "%s is %s, which parnmf does not read; %s",
                        head->path, r->what, r->way_out);
    return true;
}

static int row_of(const matrix_format *format) {
    int row = 0;
    while (formats[row] != format)
        row++;
    return row;
}

static int recognize(const char *path, const input_options *options, parnmf_error *error) {
    SCOPED_BY(head_free) file_head head = {0};
    if (!head_read(path, &head, error) || !check_not_refused(&head, error))
        return -1;
    const matrix_format *found = NULL;
    for (int row = 0; !found && row < LENGTH_OF(formats); row++)
        if (formats[row]->recognizes && formats[row]->recognizes(&head))
            found = formats[row];
    if ((!found || found == &csv_format || found == &text_format) &&
        holds_documents(&head, options, found == &csv_format))
        found = &text_csv_format;
    if (found)
        return row_of(found);
    record_failure(error, PARNMF_BAD_INPUT,
                   head.binary ? "%s is in no format that parnmf knows; if it is, name that with "
                                 "--from"
                               : "cannot tell the format of %s; name it with --from, such as "
                                 "--from csv for fields or --from text for a document on each line",
                   path);
    return -1;
}

const matrix_format *format_named(const char *name) {
    for (int row = 0; row < LENGTH_OF(formats); row++)
        if (strcmp(formats[row]->name, name) == 0)
            return formats[row];
    return NULL;
}

static void refuse_name(const char *wanted, parnmf_error *error) {
    char names[256] = "", *end = names;
    for (int row = 0; row < LENGTH_OF(formats); row++)
        end = stpcpy(stpcpy(end, row > 0 ? "|" : ""), formats[row]->name);
    record_failure(error, PARNMF_BAD_ARGUMENT, "--from takes %s, not '%s'", names, wanted);
}

const matrix_format *format_choose(MPI_Comm comm, const char *path, const input_options *options,
                                   parnmf_error *error) {
    const char *wanted = options->format;
    if (wanted && options->text_field && format_named(wanted) == &csv_format)
        wanted = text_csv_format.name;
    if (wanted && !format_named(wanted))
        refuse_name(wanted, error);
    int row = !wanted && comm_rank(comm) == 0 ? recognize(path, options, error) : -1;
    if (!agree(comm, error))
        return NULL;
    return wanted ? format_named(wanted) : formats[all_reduce_int64(comm, row, MPI_MAX)];
}
