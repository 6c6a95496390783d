/* The table of formats, and which of them a file has. */
#include "io/reading/reader.h"

#include "base/memory.h"
#include "io/stored/header.h"

/* In the order in which they are asked. The last two are the inputs in memory. */
const matrix_format *const matrix_formats[] = {
    &tenx_h5_format,       &h5ad_format,  &npz_format,      &tenx_folder_format,
    &matrix_market_format, &jsonl_format, &uci_format,      &svmlight_format,
    &text_csv_format,      &csv_format,   &triplets_format, &table_format,
    &text_folder_format,   &text_format,  &arrays_format,   &texts_format};

enum { FILE_FORMATS = LENGTH_OF(matrix_formats) - 2 };

/* Files that users have, and that are not read. */
typedef struct {
    const char *what;
    const char *magic;      /* its first bytes, or NULL */
    const char *extensions; /* each between spaces */
    const char *way_out;
} refused_format;

static const refused_format refused[] = {
    {"a MATLAB file", "MATLAB ", " mat ", "load it with scipy.io.loadmat, then scipy.io.mmwrite"},
    {"a Parquet file", "PAR1\x15", " parquet ",
     "pipe it in: duckdb -csv -c \"FROM 'x.parquet'\" | parnmf convert - --from csv -o x.h5ad"},
    {"an Arrow file", "ARROW1", " feather arrow ",
     "write it as CSV with pandas, or pipe that into 'parnmf convert -'"},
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
    if (has_magic(head, "\x89HDF") &&
        kind_of_file(MPI_COMM_SELF, head->path, error) != STORED_OTHER)
        return fail(
            error, PARNMF_BAD_INPUT,
            "%s is a model or other result of parnmf, not a matrix; 'parnmf info' describes "
            "it, and 'parnmf transform MODEL INPUT' applies a model to new rows",
            head->path);
    for (const refused_format *r = refused; r < refused + LENGTH_OF(refused); r++)
        if ((r->magic && has_magic(head, r->magic)) || has_extension(head, r->extensions))
            return fail(error, PARNMF_BAD_INPUT, "%s is %s, which parnmf does not read; %s",
                        head->path, r->what, r->way_out);
    return !failed(error);
}

int format_named(const char *name) {
    for (int i = 0; name && i < LENGTH_OF(matrix_formats); i++)
        if (strcmp(matrix_formats[i]->name, name) == 0)
            return i;
    return -1;
}

/* Under --from csv, the question that is left is whether the fields are documents. */
static int recognize(const char *path, const input_options *options, parnmf_error *error) {
    SCOPED_BY(head_free) file_head head = {.path = path, .options = options};
    if (!head_read(&head, error))
        return -1;
    if (options->format)
        return format_named(options->text_field || text_csv_format.recognizes(&head)
                                ? text_csv_format.name
                                : options->format);
    if (!check_not_refused(&head, error))
        return -1;
    for (int i = 0; i < FILE_FORMATS; i++)
        if (matrix_formats[i]->recognizes && matrix_formats[i]->recognizes(&head))
            return i;
    SCOPED_BY(h5_close) h5_file file = {0};
    if (has_magic(&head, "\x89HDF") && h5_open(MPI_COMM_SELF, path, &file, error))
        json_decref(header_read(&file, error)); /* refuses a stored file that is damaged */
    record_failure(error, PARNMF_BAD_INPUT,
                   head.binary ? "%s is in no format that parnmf knows; if it is, name that with "
                                 "`from`"
                               : "cannot tell the format of %s; name it with `from`, such as "
                                 "`from=csv` for fields or `from=text` for a document on each line",
                   path);
    return -1;
}

int format_detect(const parnmf_input *input, const char *path, const input_options *options,
                  parnmf_error *error) {
    if (!input->paths && options->format)
        record_failure(error, PARNMF_BAD_ARGUMENT,
                       "`from` is for files, and the input is in memory");
    if (!input->paths)
        return format_named(input->read_text ? texts_format.name : arrays_format.name);
    int named = format_named(options->format);
    if (!options->format || named == format_named(csv_format.name))
        return recognize(path, options, error);
    if (named >= 0 && named < FILE_FORMATS)
        return named;
    char names[256] = "", *end = names;
    for (int i = 0; i < FILE_FORMATS; i++)
        end = stpcpy(stpcpy(end, i > 0 ? "|" : ""), matrix_formats[i]->name);
    record_failure(error, PARNMF_BAD_ARGUMENT, "`from` takes %s, not '%s'", names, options->format);
    return -1;
}
