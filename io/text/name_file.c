#include "io/text/name_file.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/numbers.h"
#include "io/text/utf8.h"

typedef struct {
    const char *begin, *end;
} span;

static span trimmed(const char *begin, const char *end) {
    while (begin < end && is_blank(*begin))
        begin++;
    while (begin < end && is_blank(end[-1]))
        end--;
    return (span){begin, end};
}

static size_t length_of(span s) {
    return (size_t)(s.end - s.begin);
}

static const char *next_tab(span s) {
    return memchr(s.begin, '\t', length_of(s));
}

/* Line n holds name n, so blank lines are allowed only at the end of the file. */
static bool next_name(text_file *file, text_block *line, span *name, parnmf_error *error) {
    int64_t expected = file->lines + 1;
    while (text_next_line(file, line, error)) {
        *name = trimmed(line->begin, line->end - 1);
        if (name->begin == name->end)
            continue;
        if (line->first_line != expected)
            return fail(error, PARNMF_BAD_INPUT, "%s, line %lld: a blank line among the names",
                        file->stream.path, (long long)expected);
        return check_name(line, line->begin, name->begin, length_of(*name), error);
    }
    return false;
}

static bool refuse_fields(const text_block *line, parnmf_error *error) {
    return fail_at(line, line->begin, error,
                   "several fields where one name is expected; take one with cut -f");
}

static span field_of(span line, int field) {
    for (const char *tab = next_tab(line); tab; tab = next_tab(line)) {
        if (field-- == 0)
            return trimmed(line.begin, tab);
        line.begin = tab + 1;
    }
    return trimmed(line.begin, line.end);
}

/* A line of a gensim dictionary: id, word and frequency. */
static bool split_dictionary_line(span line, int64_t *id, span *word) {
    int64_t frequency = 0;
    const char *tab = scan_index(line.begin, id);
    if (!tab || tab >= line.end || *tab != '\t')
        return false;
    *word = (span){tab + 1, next_tab((span){tab + 1, line.end})};
    return word->end && scan_index(word->end + 1, &frequency) == line.end;
}

static bool order_by_id(const char *path, const name_list *words, const int64_t *ids,
                        name_list *names, parnmf_error *error) {
    int64_t count = words->count;
    SCOPED const char **by_id = allocate_zeroed(count, sizeof *by_id, error);
    for (int64_t i = 0; by_id && i < count; i++)
        if (ids[i] < count)
            by_id[ids[i]] = names_get(words, i);
    for (int64_t id = 0; by_id && id < count; id++) {
        if (!by_id[id])
            return fail(error, PARNMF_BAD_INPUT, "%s: the dictionary has no word with id %lld",
                        path, (long long)id);
        if (!names_append(names, by_id[id], strlen(by_id[id]), error))
            return false;
    }
    return by_id != NULL;
}

/* Reads a gensim dictionary, from its first line of words on. */
static bool read_dictionary(text_file *file, text_block *line, span text, name_list *names,
                            parnmf_error *error) {
    SCOPED_BY(names_free) name_list words = {0};
    SCOPED int64_t *ids = NULL;
    int64_t capacity = 0;
    do {
        int64_t id = 0;
        span word;
        if (!split_dictionary_line(text, &id, &word))
            return words.count == 0
                       ? refuse_fields(line, error)
                       : fail_at(line, line->begin, error,
                                 "expected an id, a word and a frequency, with tabs between");
        if (!reserve(&ids, &capacity, words.count + 1, sizeof *ids, error) ||
            !names_append(&words, word.begin, length_of(word), error))
            return false;
        ids[words.count - 1] = id;
    } while (next_name(file, line, &text, error));
    names_free(names); /* the count of documents */
    return !failed(error) && order_by_id(file->stream.path, &words, ids, names, error);
}

bool read_names(const char *path, int field, name_list *names, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    if (!text_open(&file, path, error))
        return false;
    text_block line;
    for (span name; next_name(&file, &line, &name, error);) {
        if (field != WHOLE_LINE)
            name = field_of(name, field);
        else if (next_tab(name))
            return names->count == 0 || (names->count == 1 && is_digit(*names_get(names, 0)))
                       ? read_dictionary(&file, &line, name, names, error)
                       : refuse_fields(&line, error);
        if (!names_append(names, name.begin, length_of(name), error))
            return false;
    }
    return !failed(error);
}

bool read_row_names(MPI_Comm comm, const char *path, spill_buffer *runs, int64_t *count,
                    parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    SCOPED_BY(names_free) name_list run = {0};
    if (!text_open(&file, path, error))
        return false;
    int rank = comm_rank(comm), ranks = comm_size(comm);
    text_block line;
    *count = 0;
    for (span name; next_name(&file, &line, &name, error); ++*count) {
        if (next_tab(name))
            return refuse_fields(&line, error);
        if ((*count % NAMES_PER_RUN == 0 &&
             !name_runs_add(runs, (fragment){.first = *count - run.count}, &run, error)) ||
            (*count / NAMES_PER_RUN % ranks == rank &&
             !names_append(&run, name.begin, length_of(name), error)))
            return false;
    }
    return !failed(error) &&
           name_runs_add(runs, (fragment){.first = *count - run.count}, &run, error);
}
