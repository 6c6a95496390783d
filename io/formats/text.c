/* Plain text with a document on each line. A blank line is an empty document, so that row i is
 * always line i + 1. */
#include "io/text/word_counts.h"

#include "io/text/numbers.h"

#include <ctype.h>
#include <string.h>

static bool in_word(char byte) {
    return (byte & 0x80) || isalnum((unsigned char)byte) || byte == '_';
}

static bool has_more_words_than_numbers(const file_head *head) {
    int64_t lead = 0;
    for (const char *at = head->bytes; at < head->end; at++)
        if (in_word(*at) && (at == head->bytes || !in_word(at[-1])))
            lead += is_digit(*at) ? -1 : 1;
    return lead > 0;
}

/* Such as "doc1 apple 3". */
static bool is_triplet(const char *line) {
    const char *at = skip_blanks(line);
    for (int field = 0; field < 2; field++)
        at = skip_blanks(at + strcspn(at, " \t\n"));
    return is_digit(*at) && at[strspn(at, "0123456789.eE+- \t\r")] == '\n';
}

/* Whether every line is a triplet or blank, but for a header. */
static bool looks_like_triplets(const file_head *head) {
    int64_t triplets = 0;
    for (const char *line = head->bytes; line < head->end; line = next_line(line))
        if (is_triplet(line))
            triplets++;
        else if (line != head->bytes && *skip_blanks(line) != '\n')
            return false;
    return triplets > 1 || is_triplet(head->bytes);
}

/* This format is asked last. A table that no other format took must not pass for prose. */
static bool recognizes(const file_head *head) {
    bool binary = head->binary && !has_extension(head, " txt ");
    return !binary && has_more_words_than_numbers(head) && !looks_like_triplets(head);
}

static bool count_line(word_counter *counter, const document_line *line, parnmf_error *error) {
    return count_words(counter, line->begin, line->end, line->block, NULL, error) &&
           end_document(counter, line->name, line->name_length, error);
}

static bool read_text(shard *s, parnmf_error *error) {
    return count_by_lines(s, count_line, &s->blank_lines, error);
}

const matrix_format text_format = {.name = "text",
                                   .title = "plain text",
                                   .samples = "lines",
                                   .is_raw_text = true,
                                   .recognizes = recognizes,
                                   .read = read_text};
