#include "io/formats/csv/csv.h"

#include "io/text/numbers.h"

/* Where the numbers, blanks and quotes at the end of a line begin; NULL if they have no digit. */
static const char *numeric_tail(const char *line) {
    const char *at = next_line(line) - 1;
    bool digits = false;
    while (at > line && at[-1] && strchr("0123456789.eE+-\" \r", at[-1]))
        digits |= is_digit(*--at);
    return digits ? at : NULL;
}

/* Whether the rest of a line has two numbers or more, each after a space. */
static bool has_spaced_numbers(const char *at) {
    int numbers = 0;
    for (; *at != '\n' && numbers < 2; at++)
        numbers += at[0] == ' ' && is_digit(at[1]);
    return numbers == 2;
}

static bool ends_in_values(const char *line) {
    const char *tail = numeric_tail(line);
    if (!tail || tail == line)
        return tail != NULL;
    bool after_delimiter = tail[-1] == '\t' || (strchr(",;|", tail[-1]) && *tail != ' ');
    bool after_number = tail - line > 1 && is_digit(tail[-2]); /* 1, 2 */
    bool after_quotes = *line == '"' && memmem(tail, (size_t)(next_line(tail) - tail), "\" ", 2);
    bool after_one_name = !memchr(line, ' ', (size_t)(tail - line)) && has_spaced_numbers(tail);
    return after_delimiter || after_number || after_quotes || after_one_name;
}

bool looks_delimited(const file_head *head) {
    if (head->is_folder || has_extension(head, " csv tsv tab "))
        return !head->is_folder;
    int64_t lines = 0, fitting = 0;
    for (const char *line = head->bytes; line < head->end; line = next_line(line)) {
        bool fits = ends_in_values(line), may_be_header = line == head->bytes;
        fitting += fits;
        lines += fits || (!may_be_header && *skip_blanks(line) != '\n');
    }
    return 10 * fitting > 7 * lines;
}
