/* Plain text with a document on each line. A blank line is an empty document, so that row i is
 * always line i + 1. */
#include "io/word_counts.h"

#include <ctype.h>
#include <string.h>

/* This format is asked last. A file of numbers that no other took is not prose. */
static bool recognizes(const file_head *head) {
    int64_t letters = 0, digits = 0;
    for (int64_t i = 0; i < head->length; i++) {
        unsigned char byte = (unsigned char)head->bytes[i];
        letters += byte >= 0x80 || isalpha(byte);
        digits += isdigit(byte) != 0;
    }
    bool binary = head->length > 0 && memchr(head->bytes, '\0', (size_t)head->length);
    return !head->is_folder && letters > digits && (!binary || !strcmp(head->extension, "txt"));
}

static bool count_line(word_counter *counter, const document_line *line, parnmf_error *error) {
    return count_words(counter, line->begin, line->end, line->block, NULL, error) &&
           end_document(counter, line->name, line->name_length, error);
}

static bool read_text(shard *s, parnmf_error *error) {
    return count_by_lines(s, count_line, error);
}

const matrix_format text_format = {.name = "text",
                                   .title = "plain text",
                                   .samples = "lines",
                                   .is_raw_text = true,
                                   .recognizes = recognizes,
                                   .read = read_text};
