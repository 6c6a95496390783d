/* Plain text with a document on each line. A blank line is an empty document, so that row i is
 * always line i + 1. */
#include "io/text/word_counts.h"

#include "base/memory.h"
#include "io/reading/format_table.h"

#include <ctype.h>
#include <string.h>

static bool in_word(char byte) {
    return (byte & 0x80) || isalnum((unsigned char)byte) || byte == '_';
}

static bool has_more_words_than_numbers(const file_head *head) {
    int64_t lead = 0;
    for (int64_t i = 0; i < head->length; i++)
        if (in_word(head->bytes[i]) && (i == 0 || !in_word(head->bytes[i - 1])))
            lead += isdigit((unsigned char)head->bytes[i]) ? -1 : 1;
    return lead > 0;
}

/* Such as "doc1 apple 3" on every line. */
static bool looks_like_triplets(const file_head *head) {
    const char *line = head_first_line(head);
    for (; line; line = head_next_line(head, line)) {
        const char *at = line + strspn(line, " \t");
        for (int field = 0; field < 2; field++) {
            at += strcspn(at, " \t\n");
            at += strspn(at, " \t");
        }
        if (!isdigit((unsigned char)*at) || at[strspn(at, "0123456789.eE+- \t\r")] != '\n')
            return false;
    }
    return head_first_line(head) != NULL;
}

/* This format is asked last. A table that no other format took must not pass for prose. */
static bool recognizes(const file_head *head) {
    bool binary = memchr(head->bytes, '\0', (size_t)head->length) && !has_extension(head, " txt ");
    return !binary && has_more_words_than_numbers(head) && !looks_like_triplets(head);
}

static bool count_line(word_counter *counter, const document_line *line, parnmf_error *error) {
    return count_words(counter, line->begin, line->end, line->block, NULL, error) &&
           end_document(counter, line->name, line->name_length, error);
}

static bool read_text(shard *s, parnmf_error *error) {
    int64_t blank_lines = 0;
    if (count_by_lines(s, count_line, &blank_lines, error) && blank_lines > 0)
        s->note =
            format_text(error,
                        "%s: blank lines (%lld) are kept as empty documents, so that rows and "
                        "lines have the same numbers",
                        s->path, (long long)blank_lines);
    return !failed(error);
}

const matrix_format text_format = {.name = "text",
                                   .title = "plain text",
                                   .samples = "lines",
                                   .is_raw_text = true,
                                   .recognizes = recognizes,
                                   .read = read_text};
