#include "io/reading/parts.h"

#include "base/memory.h"
#include "io/reading/keys.h"
#include "io/text/numbers.h"

#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>

enum { CODEC_BYTES = 100 }; /* that compression adds to a short file, at most */

#define CODEC "?(.gz|.bz2|.xz|.zst)"

static bool matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_marker(const char *name) {
    return matches("@(_SUCCESS|_*metadata|_started_*|_committed_*|*.crc)", name);
}

bool is_named_as_data(const char *name) {
    return matches("*.@(mtx|mm|svm|svmlight|libsvm|csv|tsv|json|jsonl|ndjson|npz|h5|h5ad)" CODEC,
                   name);
}

/* Such as part-00000, 7.part, or export-7.csv after export-0.csv. A book's part-1.txt is none. */
static bool is_part(const char *name, const char *first) {
    return matches("@(part-?([mr]-)[0-9][0-9][0-9][0-9][0-9]*|+([0-9]).part" CODEC ")", name) ||
           (is_named_as_data(name) && matches("*[0-9]*.*", name) &&
            differ_only_in_digits(name, first));
}

/* -1 for anything but a regular file. */
static int64_t size_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

static int by_number(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

/* Lists a folder's files if all are parts, or if it has _SUCCESS. Subfolders may be partitions,
 * such as year=2020. A folder that cannot be walked is left for its format to refuse. */
static bool list_parts(const char *folder, name_list *parts, parnmf_error *error) {
    SCOPED char *success = format_text(error, "%s/_SUCCESS", folder);
    bool finished = success && size_of(success) >= 0, all = true, writing = false;
    FTS *walk = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOSTAT | FTS_NOCHDIR, by_number);
    for (FTSENT *entry = NULL; walk && all && !failed(error) && (entry = fts_read(walk));) {
        const char *name = entry->fts_name;
        const char *first = parts->count > 0 ? basename(names_get(parts, 0)) : name;
        writing |= strcmp(name, "_temporary") == 0;
        if (entry->fts_level > 0 && (*name == '.' || *name == '_' || is_marker(name)))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            all = entry->fts_level == 0 || strchr(name, '=');
        else if ((all = size_of(entry->fts_path) >= 0 && (finished || is_part(name, first))))
            names_append(parts, entry->fts_path, entry->fts_pathlen, error);
    }
    if (walk)
        fts_close(walk);
    if (all && parts->count > 0 && writing && !finished)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s has _temporary and no _SUCCESS: the job that writes it has not finished",
                    folder);
    return all && parts->count > 0;
}

/* Whether a file is blank, or has only the `header` line. A format that counts its entries has no
 * such form, so there the file was cut. */
static bool has_no_rows(const char *path, const text_block *header) {
    int64_t size = size_of(path), length = header->end - header->begin;
    if (size < 0 || size > length + CODEC_BYTES ||
        matches("*.@(mtx|mm|uci|npz|h5|h5ad)" CODEC, path))
        return false;
    SCOPED_BY(text_close) text_file file = {0};
    text_block line;
    parnmf_error error = {0};
    bool blank = text_open(&file, path, &error);
    while (blank && text_next_line(&file, &line, &error))
        blank = *skip_blanks(line.begin) == '\n' ||
                (file.lines == 1 && line.end - line.begin == length &&
                 !memcmp(line.begin, header->begin, (size_t)length));
    return blank && !failed(&error) && (size > 0 || !matches("*.@(gz|bz2|xz|zst)", path));
}

/* An empty part of a table still has the header, which the largest part shows. A line of
 * numbers alone is no header. */
static bool drop_empty_parts(const parnmf_input *input, const input_options *options,
                             const name_list *all, name_list *paths, parnmf_error *error) {
    const char *largest = names_get(all, 0);
    for (int64_t i = 0, most = 0; i < all->count; i++)
        if (size_of(names_get(all, i)) > most && !has_no_rows(names_get(all, i), &(text_block){0}))
            most = size_of(largest = names_get(all, i));
    int found = format_detect(input, largest, options, error);
    if (found < 0)
        return false;
    const matrix_format *format = matrix_formats[found];
    SCOPED_BY(text_close) text_file file = {0};
    text_block header = {0};
    if (strstr(format->title, "CSV") && text_open(&file, largest, error) &&
        text_next_line(&file, &header, error) && !strchr(",;\t", *header.begin) &&
        header.begin + strspn(header.begin, "0123456789.eE+-,;| \t\r") == header.end - 1)
        header = (text_block){0};
    for (int64_t i = 0; i < all->count && !failed(error); i++) {
        const char *path = names_get(all, i);
        bool blank_lines =
            format == &text_format && size_of(path) > 0 && !matches("*.@(gz|bz2|xz|zst)", path);
        if (path == largest || format->read_size || blank_lines || !has_no_rows(path, &header))
            names_append(paths, path, strlen(path), error);
    }
    return !failed(error);
}

bool find_parts(const parnmf_input *input, const input_options *options, name_list *paths,
                int64_t *empty, parnmf_error *error) {
    int named = format_named(options->format);
    bool documents = named >= 0 && matrix_formats[named] == &text_folder_format;
    SCOPED_BY(names_free) name_list all = {0};
    for (int i = 0; i < input->path_count && !failed(error); i++) {
        const char *path = input->paths[i];
        SCOPED_BY(names_free) name_list parts = {0};
        if (!documents && size_of(path) < 0 && list_parts(path, &parts, error))
            names_append_all(&all, parts.text, parts.bytes, error);
        else if (documents || !is_marker(basename(path)) ||
                 (i == input->path_count - 1 && all.count == 0))
            names_append(&all, path, strlen(path), error);
    }
    if (!failed(error) && (documents || all.count == 1))
        names_append_all(paths, all.text, all.bytes, error);
    else if (!failed(error))
        drop_empty_parts(input, options, &all, paths, error);
    *empty = all.count - paths->count;
    return !failed(error);
}
