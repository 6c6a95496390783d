/* A file of seed words, as a table that is 1 where a topic has a word:
 *
 *     # a comment
 *     space: nasa orbit "space shuttle"   # another
 *     cities: new york, los angeles
 *
 * A word may be a phrase if it is quoted, or if commas or semicolons separate the line's words. */
#include "workflow/known/component_table.h"

#include "base/memory.h"
#include "io/text/lines.h"

#include <string.h>

#define BLANKS " \t\r"
#define COMMAS ",;"

/* Turns what word processors and other keyboards type into ASCII, and cuts off a comment. */
static void make_plain(char *text) {
    static const char *const typed[][2] = {
        {"\u00a0", "  "},  {"\u3000", "   "}, {"\u201c", "  \""}, {"\u201d", "\"  "},
        {"\uff1a", ":  "}, {"\uff0c", ",  "}, {"\u3001", ",  "},  {"\t#", " #"}};
    for (size_t i = 0; i < sizeof typed / sizeof *typed; i++)
        for (char *at = text; (at = strstr(at, typed[i][0]));)
            memcpy(at, typed[i][1], strlen(typed[i][1]));
    char *comment = strstr(text, " # ");
    if (comment)
        *comment = '\0';
}

static bool append_trimmed(name_list *names, const char *text, parnmf_error *error) {
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    return length > 0 && names_append(names, text, length, error);
}

static void append_words(name_list *terms, char *words, parnmf_error *error) {
    const char *comma = strpbrk(words, COMMAS);
    bool has_commas = comma && comma[strspn(comma, COMMAS BLANKS)];
    while (words) {
        words += strspn(words, BLANKS);
        bool quoted = *words == '"';
        words += quoted;
        append_trimmed(terms,
                       strsep(&words, quoted       ? "\""
                                      : has_commas ? COMMAS
                                                   : COMMAS BLANKS),
                       error);
    }
}

/* Adds the line's name and words to the table. */
static bool read_topic(const text_block *line, component_table *table, parnmf_error *error) {
    SCOPED char *text = format_text(error, "%.*s", (int)(line->end - 1 - line->begin), line->begin);
    if (!text)
        return false;
    make_plain(text);
    char *words = text, *name = strsep(&words, ":");
    int64_t terms_before = table->terms.count;
    if (words)
        append_words(&table->terms, words, error);
    if (table->names.count == PARNMF_MAX_K)
        return fail_at(line, line->begin, error, "there may be at most %d topics", PARNMF_MAX_K);
    if (table->terms.count == terms_before || !append_trimmed(&table->names, name, error))
        return fail_at(line, line->begin, error, "expected a topic, as 'name: word word ...'");
    const char *latest = names_get(&table->names, table->k);
    for (int c = 0; c < table->k; c++)
        if (strcmp(names_get(&table->names, c), latest) == 0)
            return fail_at(line, line->begin, error, "an earlier topic has the name '%s'", latest);
    return true;
}

bool read_seed_words(const char *path, component_table *table, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    SCOPED int64_t *ends = allocate(PARNMF_MAX_K, sizeof *ends, error); /* of each topic's words */
    table->title = path;
    if (!ends || !text_open(&file, path, error))
        return false;
    for (text_block line; !failed(error) && text_next_line(&file, &line, error);) {
        char first = line.begin[strspn(line.begin, BLANKS)];
        if (first != '\n' && first != '#' && read_topic(&line, table, error))
            ends[table->k++] = table->length = table->terms.count;
    }
    if (table->k == 0)
        return fail(error, PARNMF_BAD_INPUT, "%s has no line 'name: word word ...'", path);
    table->values = allocate_zeroed(table->length * table->k, sizeof(double), error);
    for (int64_t word = 0, topic = 0; table->values && word < table->length; word++) {
        topic += word == ends[topic];
        table->values[word * table->k + topic] = 1;
    }
    return !failed(error);
}
