#include "workflow/option_table.h"

#include "base/choices.h"
#include "workflow/duration.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Reads a k and moves past it; 0 if there is none. */
static long read_k(const char **text) {
    char *end = NULL;
    long k = strtol(*text, &end, 10);
    *text = end + strspn(end, " \t");
    return k >= 1 && k <= PARNMF_MAX_K ? k : 0;
}

static bool skip(const char **text, char mark) {
    return **text == mark && ++*text;
}

static bool parse_k_list(const char *text, k_set *ks) {
    do {
        long first = read_k(&text), last = first, step = 1;
        if (skip(&text, '-')) {
            last = read_k(&text);
            step = skip(&text, ':') ? read_k(&text) : 1;
        }
        if (first == 0 || last < first || step == 0)
            return false;
        for (long k = first; k <= last; k += step)
            ks->has[k] = true;
    } while (skip(&text, ','));
    return *text == '\0';
}

/* A single k may be out of range here, so that the task can refuse it with the matrix's shape. */
static bool parse_k(const char *text, void *all) {
    settings *s = all;
    int64_t k = 0;
    bool single = parse_whole(text, INT_MAX, &k);
    s->fit.k = single ? (int)k : SEVERAL_KS;
    s->sweep.ks = (k_set){0};
    return single || parse_k_list(text, &s->sweep.ks);
}

static bool parse_grid(const char *text, void *field) {
    parnmf_options *options = field;
    char *end = NULL;
    long rows = strtol(text, &end, 10);
    long cols = *end == 'x' || *end == 'X' ? strtol(end + 1, &end, 10) : 0;
    options->grid_rows = (int)rows;
    options->grid_cols = (int)cols;
    return !*end && rows > 0 && cols > 0 && rows <= INT_MAX && cols <= INT_MAX;
}

/* As Slurm reads them: K, M, G and T are powers of 1024. "500MB" and "2GiB" pass too. */
static bool parse_size(const char *text, void *field) {
    static const char units[] = "KMGT";
    char *end = NULL;
    double number = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    double bytes = *(double *)field = unit ? ldexp(number, 10 * (int)(unit - units + 1)) : number;
    end += unit != NULL;
    return bytes >= 1 && isfinite(bytes) &&
           (!*end || strcasecmp(end, "B") == 0 || (unit && strcasecmp(end, "iB") == 0));
}

static bool parse_delimiter(const char *text, void *field) {
    bool is_tab = strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0;
    const char *mark = is_tab ? "\t" : strcmp(text, "space") == 0 ? " " : text;
    *(char *)field = *mark;
    return strlen(mark) == 1 && !strchr("\"\r\n", *mark);
}

static const char *const term_orders[] = {"weight", "specificity", NULL};
static const char *const index_bases[] = {"auto", "0", "1", "names", NULL};
static const char *const lacking_meanings[] = {"auto", "zero", "unknown", NULL};
static const char *const tokenizers[] = {"full", "plain", NULL};
static const char *const answers[] = {"auto", "yes", "no", NULL};
static const char *const decimal_marks[] = {"auto", "point", "comma", NULL};

#define AT(field) offsetof(settings, field)
#define FITS "fit sweep plan"
#define PREPARES FITS " convert info"
#define SOLVES FITS " update"
#define READS PREPARES " update transform topics report export"

/* A row has the name, what it takes and the help; then the heading, the tasks and the field. */
// clang-format off
const option_row option_table[] = {
    {{"k", "K", "the number of components (topics)",
      "Options", .required = true}, "fit plan", OPTION_CUSTOM, 0, .parse = parse_k},
    {{"k", "K,FROM-TO[:STEP],...",
      "the numbers of components, 1 to 4096, as 10,20,40 or 2-8 or 10-50:5",
      "Options", .required = true}, "sweep"},
    {{"k", "K", "one of the sweep's k (default: the suggested one)",
      "Options"}, "consensus"},
    {{"k", "K", "planted topics; 1 gives structureless noise",
      "Options", .required = true}, "generate"},

    {{"fix", "FILE", "keep the components of a table or a model as they are; K counts them",
      "Options"}, "fit sweep", OPTION_TEXT, AT(fix.path), .if_set = true},
    {{"seed_words", "FILE", "named topics to learn, one a line, as 'name: word word ...'",
      "Options"}, "fit sweep", OPTION_TEXT, AT(seed_words.path), .if_set = true},
    {{"init_from", "FILE", "start from a table of components, or an HDF5 file's /H and any /W",
      "Options"}, "fit", OPTION_TEXT, AT(init_from.path)},
    {{"h_only", NULL, "with `init_from`, pass over /W: it may be of other rows",
      "Options"}, "fit", OPTION_SWITCH, AT(h_only)},
    {{"svd_bound", NULL, "also find the least error of any matrix of rank K",
      "Options"}, "fit plan", OPTION_SWITCH, AT(fit.svd_bound)},
    {{"restarts", "R", "fits from random starts at each k (default: 10)",
      "Options"}, "sweep", OPTION_COUNT, AT(sweep.restarts)},
    {{"trials", "T", "fits with data held out at each k (default: 3; 0 suggests no k)",
      "Options"}, "sweep", OPTION_COUNT, AT(sweep.trials)},
    {{"groups", "G", "fits to run side by side (default: by the size of the matrix)",
      "Options"}, "sweep", OPTION_COUNT, AT(groups)},
    {{"checkpoint_every", "SECONDS",
      "the time between checkpoints (default: 600; 0 saves every iteration)",
      "Options"}, "fit sweep", OPTION_CUSTOM, AT(checkpoint_every), .parse = parse_duration},
    {{"time_limit", "DURATION", "save and stop ahead of this: 90 (seconds), 45m, 4h or 3:30:00",
      "Options"}, "fit sweep", OPTION_CUSTOM, AT(time_limit), .parse = parse_duration},
    {{"memory", "SIZE", "the most that a node's ranks may take together, as 2G (default: all)",
      "Options"}, SOLVES " transform consensus", OPTION_CUSTOM, AT(fit.memory), .parse = parse_size},
    {{"top", "N", "terms for each topic (default: 10; in an export, 20)",
      "Options"}, "topics report export", OPTION_POSITIVE, AT(top)},
    {{"by", NULL, "rank terms by their weight (default), or against the whole corpus",
      "Options", term_orders}, "topics", OPTION_CHOICE, AT(by)},
    {{"documents", "N", "documents for each topic (default: 3)",
      "Options"}, "topics report", OPTION_COUNT, AT(documents)},
    {{"group_by", "FIELD",
      "the topics' prevalence by a field of INPUT, or by 'folder'; may be repeated",
      "Options"}, "topics report export", OPTION_CUSTOM, AT(details), .parse = parse_detail_field},
    {{"document_topics", "N", "topics for each document (default: 3)",
      "Options"}, "export", OPTION_POSITIVE, AT(document_topics)},
    {{"factors", NULL, "also write all of W and H as tables",
      "Options"}, "export", OPTION_SWITCH, AT(factors)},
    {{"ranks", "P", "the ranks of the planned job",
      "Options", .required = true}, "plan", OPTION_POSITIVE, AT(ranks)},
    {{"cpus_per_task", "N", "the cores of each of those ranks (default: 1)",
      "Options"}, "plan", OPTION_POSITIVE, AT(cpus_per_task)},
    {{"buffer", "MB", "each rank's memory for entries; the rest wait on disk (default: 1000)",
      "Options"}, "convert info plan topics report export", OPTION_AMOUNT, AT(buffer)},
    {{"rows", "M", "documents",
      "Options", .required = true}, "generate", OPTION_INT64, AT(shape.rows)},
    {{"cols", "N", "terms",
      "Options", .required = true}, "generate", OPTION_INT64, AT(shape.cols)},
    {{"nnz", "Z", "non-zeros, at most half of M times N",
      "Options", .required = true}, "generate", OPTION_INT64, AT(shape.entries)},
    {{"planted", "FILE", "also save the true /W and /H, as HDF5",
      "Options"}, "generate", OPTION_TEXT, AT(planted)},

    {{"loss", NULL, "what to minimize (default: kl for raw text, frobenius for a matrix)",
      "Fitting", loss_names}, FITS, OPTION_CHOICE, AT(fit.loss), .stored_as = "loss_function"},
    {{"solver", NULL, "auto is hals, amu for kl, newton with `missing`; mu is Lee and Seung",
      "Fitting", solver_names}, FITS, OPTION_CHOICE, AT(fit.solver), .stored_as = "solver"},
    {{"init", NULL, "the start",
      "Fitting", init_names}, FITS, OPTION_CHOICE, AT(fit.init), .stored_as = "init"},
    {{"seed", "N", "of the start (default: 0)",
      "Fitting"}, FITS, OPTION_INT64, AT(fit.seed), .stored_as = "seed"},
    {{"tol", "T", "relative tolerance; 0 never stops early (default: 0.0001)",
      "Fitting"}, FITS, OPTION_AMOUNT, AT(fit.tol), .stored_as = "tol"},
    {{"max_iter", "N", "the most iterations (default: 1000)",
      "Fitting"}, FITS, OPTION_COUNT, AT(fit.max_iter), .stored_as = "max_iter"},
    {{"refine", "auto|ROUNDS", "the search for a better optimum; 0 is the plain algorithm",
      "Fitting"}, FITS, OPTION_ROUNDS, AT(fit.refine), .stored_as = "refine"},
    {{"l1_w", "A", "L1 penalty on W, for fewer components in a row",
      "Fitting"}, SOLVES, OPTION_AMOUNT, AT(fit.l1_w), .stored_as = "l1_w"},
    {{"l1_h", "A", "L1 penalty on H, for fewer terms in a component",
      "Fitting"}, SOLVES, OPTION_AMOUNT, AT(fit.l1_h), .stored_as = "l1_h"},
    {{"l2_w", "A", "L2 penalty on W",
      "Fitting"}, SOLVES, OPTION_AMOUNT, AT(fit.l2_w), .stored_as = "l2_w"},
    {{"l2_h", "A", "L2 penalty on H",
      "Fitting"}, SOLVES, OPTION_AMOUNT, AT(fit.l2_h), .stored_as = "l2_h"},
    {{"alpha_w", "A", "scikit-learn's alpha_W, a penalty in the units of X",
      "Fitting"}, SOLVES, OPTION_AMOUNT, AT(fit.alpha_w), .stored_as = "alpha_w", .if_set = true},
    {{"alpha_h", "A", "scikit-learn's alpha_H",
      "Fitting"}, SOLVES, OPTION_AMOUNT, AT(fit.alpha_h), .stored_as = "alpha_h", .if_set = true},
    {{"l1_ratio", "R", "the share of L1 in those two (default: 0)",
      "Fitting"}, SOLVES, OPTION_AMOUNT, AT(fit.l1_ratio), .stored_as = "l1_ratio", .if_set = true},
    {{"precision", NULL, "of the factors (default: single)",
      "Fitting", precision_names}, FITS, OPTION_CHOICE, AT(fit.precision),
      .stored_as = "precision"},
    {{"grid", "RxC", "the grid of ranks (default: the one with the least traffic)",
      "Fitting"}, FITS, OPTION_CUSTOM, AT(fit), .parse = parse_grid},
    {{"seed", "N", "which corpus of this shape (default: 0)",
      "Options"}, "generate"},
    {{"loss", NULL, "for a table of components (default: kl for raw text, or else frobenius)",
      "Options", loss_names}, "transform"},
    {{"lacking_columns", NULL, "a column that the input lacks; auto is zero for text alone",
      "Options", lacking_meanings}, "transform update", OPTION_CHOICE, AT(lacking_columns)},
    {{"tol", "T", "relative tolerance of each row",
      "Options"}, "transform"},
    {{"max_iter", "N", "the most iterations for a row",
      "Options"}, "transform"},
    {{"precision", NULL, "of the weights (default: the model's)",
      "Options", precision_names}, "transform"},
    {{"tol", "T", "relative tolerance (default: 0.0001)",
      "Options"}, "update"},
    {{"max_iter", "N", "the most passes over the new rows (default: 1000)",
      "Options"}, "update"},
    {{"precision", NULL, "of the factors (default: the model's)",
      "Options", precision_names}, "update"},

    {{"from", "FORMAT",
      "mtx, h5ad, npz, svmlight, uci, table, triplets, text, ... (default: detect)",
      "Reading"}, READS, OPTION_TEXT, AT(input.format)},
    {{"missing", NULL, "the unknown cells: those that are not stored, or only NaN, NA and empty ones",
      "Reading", missing_names}, READS, OPTION_CHOICE, AT(fit.missing), .stored_as = "missing",
      .if_set = true},
    {{"transpose", NULL, "the samples are the file's columns",
      "Reading"}, READS, OPTION_SWITCH, AT(input.transpose)},
    {{"no_transpose", NULL, "do not follow a model's `transpose`",
      "Reading"}, READS, OPTION_SWITCH, AT(input.no_transpose)},
    {{"layer", "NAME", "an h5ad file's layer, or X or raw; a 10x file's genome",
      "Reading"}, READS, OPTION_TEXT, AT(input.layer)},
    {{"vocab", "FILE", "names of the columns: one a line, or a gensim dictionary",
      "Reading"}, READS, OPTION_TEXT, AT(input.vocab)},
    {{"row_names", "FILE", "names of the rows, one a line",
      "Reading"}, READS, OPTION_TEXT, AT(input.row_names)},
    {{"text_field", "NAME", "JSON Lines, CSV: the field that holds the document",
      "Reading"}, READS, OPTION_TEXT, AT(input.text_field)},
    {{"id_field", "NAME", "JSON Lines, CSV: the field that names it",
      "Reading"}, READS, OPTION_TEXT, AT(input.id_field)},
    {{"index_base", NULL, "svmlight, triplets: the first index, or that indices are names",
      "Reading", index_bases}, READS, OPTION_CHOICE, AT(input.index_base)},
    {{"header", NULL, "CSV: whether the first row holds names",
      "Reading", answers}, READS, OPTION_CHOICE, AT(input.header)},
    {{"columns", "ROLE:COLUMN,...",
      "CSV: which columns are name, value, skip, row or column, as in name:Gene,skip:2-6",
      "Reading"}, READS, OPTION_TEXT, AT(input.columns)},
    {{"name_column", NULL, "CSV table: yes is short for `columns=name:1`, and no for value:1",
      "Reading", answers}, READS, OPTION_CHOICE, AT(input.name_column)},
    {{"triplet", "R,C,V", "CSV triplets: short for `columns=row:R,column:C,value:V`",
      "Reading"}, READS, OPTION_TEXT, AT(input.triplet)},
    {{"delimiter", "CHAR|tab|space", "CSV: what separates the fields",
      "Reading"}, READS, OPTION_CUSTOM, AT(input.delimiter), .parse = parse_delimiter},
    {{"decimal", NULL, "CSV: the decimal mark",
      "Reading", decimal_marks}, READS, OPTION_CHOICE, AT(input.decimal)},

    {{"tfidf", NULL, "weight by TF-IDF, as scikit-learn's defaults do",
      "Preparation"}, PREPARES, OPTION_SWITCH, AT(input.prepare.tfidf)},
    {{"min_df", "COUNT|SHARE", "drop terms in fewer rows than this, such as 5 or 0.001",
      "Preparation"}, PREPARES " update", OPTION_CUSTOM, AT(input.prepare.min_df), .parse = parse_df_limit},
    {{"max_df", "COUNT|SHARE", "drop terms in more rows than this, such as 0.5",
      "Preparation"}, PREPARES, OPTION_CUSTOM, AT(input.prepare.max_df), .parse = parse_df_limit},
    {{"max_terms", "N", "keep only the N commonest terms",
      "Preparation"}, PREPARES " update", OPTION_INT64, AT(input.prepare.max_terms)},
    {{"ngrams", "1..5", "raw text: also count phrases of up to so many words (default: 1)",
      "Preparation"}, PREPARES, OPTION_CUSTOM, AT(input.prepare.ngrams), .parse = parse_ngrams},
    {{"tokenizer", NULL, "raw text: plain keeps URLs, and does not cut Chinese (default: full)",
      "Preparation", tokenizers}, PREPARES, OPTION_CHOICE, AT(input.prepare.tokenizer)},
    {{"stop_words", "FILE|LANGUAGE|auto|none",
      "drop the terms that a file lists, or a language's function words; may be repeated",
      "Preparation"}, PREPARES " update", OPTION_CUSTOM, AT(input.prepare.stop_words),
      .parse = parse_stop_list},
    {{"drop_numbers", NULL, "drop the terms that are all digits",
      "Preparation"}, PREPARES, OPTION_SWITCH, AT(input.prepare.drop_numbers)},
    {{"variable_genes", "N", "keep only the N genes that vary most for their mean, as cNMF does",
      "Preparation"}, PREPARES, OPTION_POSITIVE, AT(input.prepare.variable_genes)},
    {{"unit_variance", NULL, "divide each column by its standard deviation",
      "Preparation"}, PREPARES, OPTION_SWITCH, AT(input.prepare.unit_variance)},
    {{"feature_type", "NAME|all", "10x, h5ad: the features to keep (default: Gene Expression)",
      "Preparation"}, PREPARES, OPTION_TEXT, AT(input.prepare.feature_type)},

    {{"keep_numbers", NULL, "keep the terms that are all digits",
      "Defaults for raw text"}, FITS, OPTION_SWITCH, AT(keep_numbers)},
    {{"no_tfidf", NULL, "fit the counts, even under the Frobenius loss",
      "Defaults for raw text"}, FITS, OPTION_SWITCH, AT(no_tfidf)},
    {{"no_defaults", NULL, "prepare the text only as the options say",
      "Defaults for raw text"}, FITS, OPTION_SWITCH, AT(no_defaults)},

    {{"threads", "N", "threads in each rank (default and limit: its share of the cores)",
      "Common options"}, NULL, OPTION_COUNT, AT(fit.threads)},
    {{"force", NULL, "replace an existing output",
      "Common options"}, NULL, OPTION_SWITCH, AT(force)},
    {{NULL}}};
// clang-format on

_Static_assert(sizeof option_table / sizeof option_table[0] + 2 <= MOST_OPTIONS, "too many rows");
