/* Flags and help, from the library's table of options and the few that only the program has. */
#include "cli/program.h"

#include <ctype.h>
#include <getopt.h>
#include <string.h>

enum { MAX_FLAGS = 96, FLAG_SIZE = 32, FIRST_LONG_CODE = 256, HELP_COLUMN = 28 };

static const parnmf_option own_options[] = {
    {"json", NULL, "print the result as one JSON object", "Common options"},
    {"quiet", NULL, "print no progress, only warnings and the result", "Common options"},
    {"help", NULL, "show this help", "Common options"},
    {"version", NULL, "show the version", "Common options"}};

/* A command's options, each beside its entry for getopt. */
typedef struct {
    int count;
    parnmf_option options[MAX_FLAGS];
    char flags[MAX_FLAGS][FLAG_SIZE];
    struct option longs[MAX_FLAGS + 1];
    char letters[16];
    bool given[MAX_FLAGS];
    bool help, version;
} flag_table;

static void add_flag(flag_table *table, parnmf_option option) {
    static const char *const with_letter[] = {"k", "output", "quiet", "help"};
    int i = table->count++, code = FIRST_LONG_CODE + i;
    bool takes_value = option.value_name || option.choices;
    for (int l = 0; l < LENGTH_OF(with_letter); l++)
        if (strcmp(option.name, with_letter[l]) == 0)
            code = (unsigned char)option.name[0];
    if (code < FIRST_LONG_CODE)
        sprintf(strchr(table->letters, '\0'), takes_value ? "%c:" : "%c", code);
    snprintf(table->flags[i], FLAG_SIZE, "%s", option.name);
    for (char *mark = table->flags[i]; (mark = strchr(mark, '_'));)
        *mark = '-';
    table->options[i] = option;
    table->longs[i] = (struct option){table->flags[i], takes_value, NULL, code};
}

static void list_flags(const command *c, flag_table *table) {
    if (c->output.name)
        add_flag(table, (parnmf_option){"output", c->output.name, c->output.help, "Options",
                                        .required = true});
    for (int i = 0; parnmf_option_at(c->name, i); i++)
        add_flag(table, *parnmf_option_at(c->name, i));
    for (int i = 0; i < LENGTH_OF(own_options); i++)
        add_flag(table, own_options[i]);
}

static void print_help(const command *c, const flag_table *table) {
    printf("Usage: parnmf %s %s\n\n%s\n", c->name, c->usage, c->summary);
    for (int i = 0; i < table->count; i++) {
        const parnmf_option *option = &table->options[i];
        int code = table->longs[i].val;
        if (i == 0 || strcmp(option->group, option[-1].group) != 0)
            printf("\n%s:\n", option->group);
        int width = code < FIRST_LONG_CODE ? printf("  -%c, ", code) : printf("      ");
        width += printf("--%s %s", table->flags[i], option->value_name ? option->value_name : "");
        for (int choice = 0; option->choices && option->choices[choice]; choice++)
            width += printf("%s%s", choice ? "|" : "", option->choices[choice]);
        if (width >= HELP_COLUMN)
            printf("\n%*s", HELP_COLUMN, "");
        else
            printf("%*s", HELP_COLUMN - width, "");
        write_with_flags(stdout, option->help);
        putchar('\n');
    }
}

void print_version(const program *p) {
    if (p->speaks)
        printf(p->json ? "{\"version\": \"%s\"}\n" : "parnmf %s\n", parnmf_version());
}

/* Whether a word is a flag's name, but for hyphens, underscores, case and a joined value. */
static bool spelled_alike(const char *word, const char *name) {
    for (;; word++, name++) {
        word += strspn(word, "-_");
        name += strspn(name, "-");
        if (!*name || tolower((unsigned char)*word) != *name)
            return !*name && (!*word || *word == '=');
    }
}

static bool refuse_flag(program *p, const command *c, const flag_table *table, const char *word) {
    static const char *const from_scikit_learn[][2] = {{"n-components", "k"},
                                                       {"random-state", "seed"},
                                                       {"beta-loss", "loss"},
                                                       {"max-features", "max-terms"}};
    const char *meant = word;
    for (int i = 0; i < LENGTH_OF(from_scikit_learn); i++)
        if (spelled_alike(word, from_scikit_learn[i][0]))
            meant = from_scikit_learn[i][1];
    for (int i = 0; i < table->count; i++)
        if (spelled_alike(meant, table->flags[i]))
            return refuse(p, PARNMF_BAD_ARGUMENT, "%s has no option %s; did you mean --%s?",
                          c->name, word, table->flags[i]);
    return refuse(p, PARNMF_BAD_ARGUMENT, "%s has no option %s; see 'parnmf %s --help'", c->name,
                  word, c->name);
}

static bool set_option(program *p, flag_table *table, const char *name, const char *value) {
    const struct {
        const char *name;
        bool *field;
    } switches[] = {{"json", &p->json},
                    {"quiet", &p->quiet},
                    {"help", &table->help},
                    {"version", &table->version}};
    for (int i = 0; i < LENGTH_OF(switches); i++)
        if (strcmp(name, switches[i].name) == 0)
            return *switches[i].field = true;
    if (strcmp(name, "output") != 0)
        return parnmf_set(p->job, name, value, &p->error) == PARNMF_OK;
    p->output = value;
    return *value || refuse(p, PARNMF_BAD_ARGUMENT, "--output takes a path, not ''");
}

static bool read_words(program *p, const command *c, flag_table *table, int argc, char **argv) {
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, table->letters, table->longs, NULL)) != -1;) {
        char letter[] = {'-', (char)optopt, '\0'};
        if (code == ':')
            return refuse(p, PARNMF_BAD_ARGUMENT, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            return refuse_flag(p, c, table,
                               optopt > 0 && optopt < FIRST_LONG_CODE ? letter : argv[optind - 1]);
        int i = 0;
        while (table->longs[i].val != code)
            i++;
        table->given[i] = true;
        if (!set_option(p, table, table->options[i].name, optarg ? optarg : "yes"))
            return false;
    }
    p->operands =
        (parnmf_input){.path_count = argc - optind, .paths = (const char **)argv + optind};
    return true;
}

static bool check_complete(program *p, const command *c, const flag_table *table) {
    int count = p->operands.path_count;
    if (count < c->min_operands || (!c->min_operands && count))
        return refuse(p, PARNMF_BAD_ARGUMENT, "too %s files; usage: parnmf %s %s",
                      count < c->min_operands ? "few" : "many", c->name, c->usage);
    for (int i = 0; i < table->count; i++)
        if (table->options[i].required && !table->given[i])
            return refuse(p, PARNMF_BAD_ARGUMENT, "--%s is missing; usage: parnmf %s %s",
                          table->flags[i], c->name, c->usage);
    return true;
}

bool parse_flags(program *p, const command *c, int argc, char **argv) {
    flag_table table = {.letters = ":"};
    list_flags(c, &table);
    if (!read_words(p, c, &table, argc, argv))
        return false;
    if (table.version)
        print_version(p);
    else if (table.help && p->speaks)
        print_help(c, &table);
    return !table.help && !table.version && check_complete(p, c, &table);
}
