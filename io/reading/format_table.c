#include "io/reading/format_table.h"

#include "base/integers.h"
#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/lines.h"
#include "io/text/numbers.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { HEAD_BYTES = 1 << 16, WIDE_HEADER_TABS = 1000 };

static const matrix_format *const formats[] = {
    &tenx_h5_format,       &h5ad_format,     &npz_format,   &tenx_folder_format,
    &matrix_market_format, &jsonl_format,    &uci_format,   &svmlight_format,
    &csv_format,           &triplets_format, &table_format, &text_folder_format,
    &text_format};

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

const matrix_format *format_at(int row) {
    return formats[row];
}

bool has_extension(const file_head *head, const char *list) {
    char word[sizeof head->extension + 2];
    snprintf(word, sizeof word, " %s ", head->extension);
    return strstr(list, word) != NULL;
}

static const char *if_whole(const file_head *head, const char *line) {
    return memchr(line, '\n', (size_t)(head->bytes + head->length - line)) ? line : NULL;
}

const char *head_first_line(const file_head *head) {
    return if_whole(head, head->bytes);
}

const char *head_next_line(const file_head *head, const char *line) {
    return if_whole(head, (const char *)rawmemchr(line, '\n') + 1);
}

/* Whether a line ends in a number, with only a delimiter or other numbers before it. */
static bool ends_in_values(const char *line) {
    const char *end = rawmemchr(line, '\n'), *at = end;
    bool digits = false;
    while (at > line && at[-1] && strchr("0123456789.eE+-\" \r", at[-1]))
        digits |= is_digit(*--at);
    return digits && (at == line || at[-1] == '\t' || (strchr(",;|", at[-1]) && *at != ' ') ||
                      (at - line > 1 && is_digit(at[-2])));
}

bool looks_delimited(const file_head *head) {
    if (head->is_folder || has_extension(head, " csv tsv tab "))
        return !head->is_folder;
    int64_t lines = 0, fitting = 0, tabs = 0;
    const char *first = head_first_line(head);
    for (const char *line = first; line; line = head_next_line(head, line)) {
        bool fits = ends_in_values(line);
        fitting += fits;
        lines += *skip_blanks(line) != '\n' && (fits || line != first);
    }
    for (const char *at = head->bytes; *at && *at != '\n'; at++)
        tabs += *at == '\t';
    return 10 * fitting > 7 * lines || tabs >= WIDE_HEADER_TABS;
}

static void find_extension(file_head *head) {
    const char *path = head->path, *end = strchr(path, '\0');
    while (end > path && end[-1] == '/')
        end--;
    for (const char *dot; (dot = memrchr(path, '.', (size_t)(end - path))); end = dot) {
        snprintf(head->extension, sizeof head->extension, "%.*s", (int)(end - dot - 1), dot + 1);
        for (char *c = head->extension; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        if (!has_extension(head, " gz bz2 xz zst zstd "))
            return;
    }
    *head->extension = '\0';
}

/* Into `bytes`, which are zero. A text's lines end as in a text_file. */
static bool read_head(file_head *head, char *bytes, parnmf_error *error) {
    struct stat status;
    head->bytes = bytes;
    head->is_folder = stat(head->path, &status) == 0 && S_ISDIR(status.st_mode);
    find_extension(head);
    if (head->is_folder)
        return true;
    SCOPED_BY(text_close) text_file file = {0};
    if (!text_open(&file, head->path, error))
        return false;
    head->compressed = file.stream.compressed;
    head->length = min64(file.ahead.length - file.taken, HEAD_BYTES);
    memcpy(bytes, file.ahead.bytes + file.taken, (size_t)head->length);
    return head->length > 0 || fail(error, PARNMF_BAD_INPUT, "%s is empty", head->path);
}

static bool check_not_refused(const file_head *head, parnmf_error *error) {
    for (const refused_format *r = refused; r < refused + LENGTH_OF(refused); r++) {
        bool binary = memchr(head->bytes, '\0', (size_t)head->length) || head->is_folder;
        if ((r->magic && binary && strncmp(head->bytes, r->magic, strlen(r->magic)) == 0) ||
            (binary && has_extension(head, r->extensions)))
            return fail(error, PARNMF_BAD_INPUT, "%s is %s, which parnmf does not read; %s",
                        head->path, r->what, r->way_out);
    }
    if (!&csv_format && has_extension(head, " csv tsv "))
        return fail(error, PARNMF_BAD_INPUT, "%s: this parnmf was built without libcsv",
                    head->path);
    return true;
}

static int recognize(const char *path, parnmf_error *error) {
    file_head head = {.path = path};
    SCOPED char *bytes = allocate_zeroed(HEAD_BYTES + TEXT_PADDING, 1, error);
    if (!bytes || !read_head(&head, bytes, error) || !check_not_refused(&head, error))
        return -1;
    for (int row = 0; row < LENGTH_OF(formats); row++)
        if (formats[row] && formats[row]->recognizes && formats[row]->recognizes(&head))
            return row;
    record_failure(error, PARNMF_BAD_INPUT,
                   "%s is in no format that parnmf knows; if it is, name that with --from", path);
    return -1;
}

static int find_by_name(const char *wanted, parnmf_error *error) {
    char names[256] = "";
    for (int row = 0; row < LENGTH_OF(formats); row++) {
        if (!formats[row])
            continue;
        if (strcmp(formats[row]->name, wanted) == 0)
            return row;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? "|" : "", formats[row]->name);
    }
    record_failure(error, PARNMF_BAD_ARGUMENT, "--from takes %s, not '%s'", names, wanted);
    return -1;
}

int format_choose(MPI_Comm comm, const char *path, const char *wanted, parnmf_error *error) {
    int row = -1;
    if (comm_rank(comm) == 0)
        row = wanted ? find_by_name(wanted, error) : recognize(path, error);
    return agree(comm, error) ? (int)all_reduce_int64(comm, row, MPI_MAX) : -1;
}
