/* UCI bag of words: the numbers of documents, words and entries, a line each, then coordinates. */
#include "io/formats/coordinates.h"

#include "base/memory.h"
#include "io/text/numbers.h"

static bool open_matrix(shard *s, text_file *file, coordinate_header *header, parnmf_error *error) {
    if (!text_open(file, s->path, error))
        return false;
    static const char *const counted[] = {"documents", "words", "entries"};
    int64_t *counts[] = {&header->rows, &header->cols, &header->entries};
    for (int i = 0; i < LENGTH_OF(counts); i++) {
        text_block line;
        if (!next_header_line(file, &line, error))
            return fail(error, PARNMF_BAD_INPUT, "%s ends before the number of %s",
                        file->stream.path, counted[i]);
        if (scan_index_line(line.begin, counts[i], 1) != 1)
            return fail_at(&line, line.begin, error, "expected the number of %s", counted[i]);
    }
    s->rows = header->rows;
    s->cols = header->cols;
    return true;
}

static bool read_shard(shard *s, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    coordinate_header header = {0};
    open_matrix(s, &file, &header, error);
    return read_coordinates(s, &file, &header, error);
}

static int64_t read_size(shard *s, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    coordinate_header header = {0};
    return open_matrix(s, &file, &header, error) ? credible_entries(&file, &header) : 0;
}

/* Three lone numbers, then a line that begins with two more. */
static bool recognizes(const file_head *head) {
    int lone_numbers = 0;
    for (const char *line = head->bytes; line < head->end; line = next_line(line)) {
        int64_t number = 0;
        int count = scan_index_line(line, &number, 1);
        if (count < 0) {
            const char *end = scan_index(skip_blanks(line), &number);
            if (lone_numbers == 3 && end && is_blank(*end) && is_digit(*skip_blanks(end)))
                return true;
            break;
        }
        lone_numbers += count;
    }
    return !head->is_folder && has_extension(head, " uci ");
}

const matrix_format uci_format = {.name = "uci",
                                  .title = "UCI bag of words",
                                  .samples = "documents",
                                  .recognizes = recognizes,
                                  .read = read_shard,
                                  .read_size = read_size};
