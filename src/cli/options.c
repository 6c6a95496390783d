#include "cli/options.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_OPTIONS = 96, FIRST_LONG_CODE = 256, HELP_COLUMN = 28 };

typedef struct {
    int threads;
    bool json, quiet, force, help, version;
} common_settings;

#define COMMON(field) offsetof(common_settings, field)
static const option_row common_options[] = {
    {"threads", OPTION_COUNT, COMMON(threads), "N",
     .help = "threads in each rank (default and limit: its share of the cores)"},
    {"json", OPTION_FLAG, COMMON(json), .help = "print the result as one JSON object"},
    {"quiet", OPTION_FLAG, COMMON(quiet), .help = "print no progress", .letter = 'q'},
    {"force", OPTION_FLAG, COMMON(force), .help = "replace an existing output"},
    {"help", OPTION_FLAG, COMMON(help), .help = "show this help", .letter = 'h'},
    {"version", OPTION_FLAG, COMMON(version), .help = "show the version"},
    {0}};

/* A command's options in getopt's terms, each beside its row and its field. */
typedef struct {
    int count;
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 2];
    const option_row *rows[MAX_OPTIONS];
    void *fields[MAX_OPTIONS];
    bool given[MAX_OPTIONS];
} option_index;

static void index_rows(option_index *index, const option_row *rows, void *base) {
    for (const option_row *row = rows; row->name && index->count < MAX_OPTIONS; row++) {
        int i = index->count++;
        bool takes_value = row->type != OPTION_FLAG;
        int code = row->letter ? row->letter : FIRST_LONG_CODE + i;
        index->longs[i] = (struct option){row->name, takes_value, NULL, code};
        index->rows[i] = row;
        index->fields[i] = (char *)base + row->offset;
        if (row->letter)
            sprintf(strchr(index->letters, '\0'), takes_value ? "%c:" : "%c", row->letter);
    }
}

static bool parse_amount(const char *text, double *amount) {
    char *end = NULL;
    *amount = strtod(text, &end);
    return end != text && !*end && isfinite(*amount) && *amount >= 0;
}

/* Takes 1e6 too: that is how people write large counts. */
static bool parse_whole(const char *text, int64_t limit, int64_t *whole) {
    char *end = NULL;
    errno = 0;
    *whole = strtoll(text, &end, 10);
    if (end != text && !*end)
        return errno == 0 && *whole >= 0 && *whole <= limit;
    double amount = 0;
    if (!parse_amount(text, &amount) || amount != floor(amount) || amount >= (double)limit)
        return false;
    *whole = (int64_t)amount;
    return true;
}

static bool parse_value(const option_row *row, const char *text, void *field) {
    int64_t whole = 0;
    switch (row->type) {
    case OPTION_FLAG:
        return *(bool *)field = true;
    case OPTION_COUNT:
    case OPTION_POSITIVE:
        if (!parse_whole(text, INT_MAX, &whole))
            return false;
        *(int *)field = (int)whole;
        return whole > 0 || row->type == OPTION_COUNT;
    case OPTION_INT64:
        return parse_whole(text, INT64_MAX, field);
    case OPTION_AMOUNT:
        return parse_amount(text, field);
    case OPTION_TEXT:
        *(const char **)field = text;
        return *text != '\0';
    case OPTION_CHOICE:
        while (row->choices[whole] && strcmp(row->choices[whole], text) != 0)
            whole++;
        *(int *)field = (int)whole;
        return row->choices[whole] != NULL;
    case OPTION_CUSTOM:
        return row->parse(text, field);
    }
    return false;
}

/* The value as help shows it: its name, or its choices. */
static void describe_value(const option_row *row, char *text, size_t size) {
    snprintf(text, size, "%s", row->value_name ? row->value_name : "");
    for (int i = 0; !row->value_name && row->choices && row->choices[i]; i++)
        snprintf(strchr(text, '\0'), size - strlen(text), "%s%s", i ? "|" : "", row->choices[i]);
}

static bool refuse_value(const option_row *row, const char *text, parnmf_error *error) {
    char expected[256];
    describe_value(row, expected, sizeof expected);
    static const char *const numbers[OPTION_CUSTOM + 1] = {
        [OPTION_COUNT] = "a whole number, 0 or more",
        [OPTION_POSITIVE] = "a whole number, 1 or more",
        [OPTION_INT64] = "a whole number, 0 or more",
        [OPTION_AMOUNT] = "a number, 0 or more"};
    return fail(error, PARNMF_BAD_ARGUMENT, "--%s takes %s, not '%s'", row->name,
                numbers[row->type] ? numbers[row->type] : expected, text);
}

static void print_rows(const char *title, const option_row *rows) {
    printf("\n%s:\n", title);
    for (const option_row *row = rows; row->name; row++) {
        char value[256];
        describe_value(row, value, sizeof value);
        int width = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
        width += printf("--%s %s", row->name, value);
        if (width >= HELP_COLUMN)
            printf("\n%*s%s\n", HELP_COLUMN, "", row->help);
        else
            printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
    }
}

static void print_help(const command *c) {
    printf("Usage: parnmf %s %s\n\n%s\n", c->name, c->usage, c->summary);
    for (const option_group *group = c->groups; group && group->title; group++)
        print_rows(group->title, group->rows);
    print_rows("Common options", common_options);
}

void print_version(session *s) {
    print_result(s, "parnmf %s\n", parnmf_version());
    print_json(s, json_pack("{ss}", "version", parnmf_version()));
}

/* But for hyphens, underscores, case and a value. */
static bool spelled_alike(const char *word, const char *name) {
    for (;; word++, name++) {
        word += strspn(word, "-_");
        name += strspn(name, "-");
        if (!*name || tolower((unsigned char)*word) != *name)
            return !*name && (!*word || *word == '=');
    }
}

static bool refuse_option(const command *c, const option_index *index, const char *word,
                          parnmf_error *error) {
    static const char *const from_scikit_learn[][2] = {{"n-components", "k"},
                                                       {"random-state", "seed"},
                                                       {"beta-loss", "loss"},
                                                       {"max-features", "max-terms"}};
    const char *meant = word;
    for (int i = 0; i < LENGTH_OF(from_scikit_learn); i++)
        if (spelled_alike(word, from_scikit_learn[i][0]))
            meant = from_scikit_learn[i][1];
    for (int i = 0; i < index->count; i++)
        if (spelled_alike(meant, index->rows[i]->name))
            return fail(error, PARNMF_BAD_ARGUMENT, "%s has no option %s; did you mean --%s?",
                        c->name, word, index->rows[i]->name);
    return fail(error, PARNMF_BAD_ARGUMENT, "%s has no option %s; see 'parnmf %s --help'", c->name,
                word, c->name);
}

static bool read_words(const command *c, option_index *index, int argc, char **argv,
                       parnmf_error *error) {
    opterr = optind = 0;
    for (int code; (code = getopt_long(argc, argv, index->letters, index->longs, NULL)) != -1;) {
        if (code == ':')
            return fail(error, PARNMF_BAD_ARGUMENT, "%s needs a value", argv[optind - 1]);
        char letter[] = {'-', (char)optopt, '\0'};
        if (code == '?')
            return refuse_option(c, index,
                                 optopt > 0 && optopt < FIRST_LONG_CODE ? letter : argv[optind - 1],
                                 error);
        int i = 0;
        while (index->longs[i].val != code)
            i++;
        index->given[i] = true;
        if (!parse_value(index->rows[i], optarg, index->fields[i]))
            return refuse_value(index->rows[i], optarg, error);
    }
    return true;
}

static bool check_complete(const command *c, const option_index *index, session *s) {
    if (s->operand_count < c->min_operands ||
        (c->max_operands && s->operand_count > c->max_operands) ||
        (!c->min_operands && s->operand_count))
        return fail(&s->error, PARNMF_BAD_ARGUMENT, "too %s files; usage: parnmf %s %s",
                    s->operand_count < c->min_operands ? "few" : "many", c->name, c->usage);
    for (int i = 0; i < index->count; i++)
        if (index->rows[i]->required && !index->given[i])
            return fail(&s->error, PARNMF_BAD_ARGUMENT, "--%s is missing; usage: parnmf %s %s",
                        index->rows[i]->name, c->name, c->usage);
    return true;
}

bool parse_options(const command *c, int argc, char **argv, session *s, void *settings,
                   bool *helped) {
    common_settings common = {0};
    option_index index = {.letters = ":"};
    index_rows(&index, common_options, &common);
    for (const option_group *group = c->groups; group && group->title; group++)
        index_rows(&index, group->rows, (char *)settings + group->offset);
    if (!read_words(c, &index, argc, argv, &s->error))
        return false;
    s->threads = common.threads;
    s->json = common.json;
    s->quiet = common.quiet;
    s->force = common.force;
    s->word_count = argc;
    s->words = argv;
    s->operand_count = argc - optind;
    s->operands = argv + optind;
    *helped = common.help || common.version;
    if (common.version)
        print_version(s);
    else if (common.help && s->rank == 0)
        print_help(c);
    return *helped || check_complete(c, &index, s);
}
