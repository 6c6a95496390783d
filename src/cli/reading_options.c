#include "cli/reading_options.h"

#include <math.h>
#include <string.h>

static bool parse_delimiter(const char *text, void *field) {
    bool is_tab = strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0;
    const char *mark = is_tab ? "\t" : strcmp(text, "space") == 0 ? " " : text;
    *(char *)field = *mark;
    return strlen(mark) == 1 && !strchr("\"\r\n", *mark);
}

static const char *const bases[] = {"auto", "0", "1", "names", NULL};
static const char *const answers[] = {"auto", "yes", "no", NULL};
static const char *const decimal_marks[] = {"auto", "point", "comma", NULL};

#define FIELD(name) offsetof(input_options, name)

const option_row reading_options[] = {
    {"from", OPTION_TEXT, FIELD(format), "FORMAT",
     .help = "mtx, h5ad, npz, svmlight, uci, table, triplets, text, ... (default: detect)"},
    {"transpose", OPTION_FLAG, FIELD(transpose), .help = "the samples are the file's columns"},
    {"no-transpose", OPTION_FLAG, FIELD(no_transpose),
     .help = "do not follow a model's --transpose"},
    {"layer", OPTION_TEXT, FIELD(layer), "NAME",
     .help = "an h5ad file's layer, or X or raw; a 10x file's genome"},
    {"vocab", OPTION_TEXT, FIELD(vocab), "FILE",
     .help = "names of the columns: one a line, or a gensim dictionary"},
    {"row-names", OPTION_TEXT, FIELD(row_names), "FILE", .help = "names of the rows, one a line"},
    {"text-field", OPTION_TEXT, FIELD(text_field), "NAME",
     .help = "JSON Lines, CSV: the field that holds the document"},
    {"id-field", OPTION_TEXT, FIELD(id_field), "NAME",
     .help = "JSON Lines, CSV: the field that names it"},
    {"index-base", OPTION_CHOICE, FIELD(index_base), .choices = bases,
     .help = "svmlight, triplets: the first index, or that indices are names"},
    {"header", OPTION_CHOICE, FIELD(header), .choices = answers,
     .help = "CSV: whether the first row holds names"},
    {"name-column", OPTION_CHOICE, FIELD(name_column), .choices = answers,
     .help = "CSV table: whether the first column holds names"},
    {"triplet", OPTION_TEXT, FIELD(triplet), "R,C,V",
     .help = "CSV triplets: the fields of row, column and value, by name or from 1"},
    {"delimiter", OPTION_CUSTOM, FIELD(delimiter), "CHAR|tab|space", .parse = parse_delimiter,
     .help = "CSV: what separates the fields"},
    {"decimal", OPTION_CHOICE, FIELD(decimal), .choices = decimal_marks,
     .help = "CSV: the decimal mark"},
    {0}};

const option_row preparation_options[] = {
    {"tfidf", OPTION_FLAG, FIELD(prepare.tfidf),
     .help = "weight by TF-IDF, as scikit-learn's defaults do"},
    {"min-df", OPTION_CUSTOM, FIELD(prepare.min_df), "COUNT|SHARE", .parse = parse_df_limit,
     .help = "drop terms in fewer rows than this, such as 5 or 0.001"},
    {"max-df", OPTION_CUSTOM, FIELD(prepare.max_df), "COUNT|SHARE", .parse = parse_df_limit,
     .help = "drop terms in more rows than this, such as 0.5"},
    {"max-terms", OPTION_INT64, FIELD(prepare.max_terms), "N",
     .help = "keep only the N commonest terms"},
    {"stop-words", OPTION_CUSTOM, FIELD(prepare.stop_words), "FILE|english|none",
     .parse = parse_stop_list,
     .help = "drop the terms that a file lists, or common English words; may be repeated"},
    {"drop-numbers", OPTION_FLAG, FIELD(prepare.drop_numbers),
     .help = "drop the terms that are all digits"},
    {0}};

void say_notes(const session *s, const name_list *notes) {
    for (int64_t i = 0; i < notes->count; i++)
        say(s, "Note: %s", names_get(notes, i));
}

const option_row buffer_option[] = {
    {"buffer", OPTION_AMOUNT, 0, "MB",
     .help = "each rank's memory for entries; the rest wait on disk (default 1000)"},
    {0}};

int64_t buffer_bytes(double option) {
    double megabytes = option > 0 ? fmin(option, 1e9) : 1000;
    return (int64_t)fmax(1e6 * megabytes, 1000);
}
