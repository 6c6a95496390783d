#include "io/reading/terms.h"

#include "base/memory.h"
#include "base/random.h"
#include "comm/collective.h"
#include "io/reading/keys.h"
#include "io/text/word_counts.h"

#include <math.h>
#include <string.h>

/* Collective. The columns become the sorted union of all ranks' `terms`. An entry in column j is of
 * the term numbers[j], or of term j if that is NULL. It overwrites `numbers`. */
static bool adopt_terms(loader *in, const name_table *terms, int64_t *numbers,
                        parnmf_error *error) {
    SCOPED int64_t *places = NULL;
    names_free(&in->column_names);
    if (!keys_unite(in->comm, terms, 1, false, &in->column_names, &places, error))
        return false;
    for (int64_t j = 0; numbers && j < in->cols; j++)
        numbers[j] = places[numbers[j]];
    in->cols = in->column_names.count;
    spill_renumber(&in->spill, 0, PARNMF_H, NULL, numbers ? numbers : places, in->threads, error);
    return agree(in->comm, error);
}

/* Spellings */

/* Adds the folded form of each name that folding changes, as it does "straße". */
static bool add_changed_folds(const name_list *names, name_table *folds, parnmf_error *error) {
    for (int64_t j = 0; j < names->count && !failed(error); j++) {
        const char *name = names_get(names, j);
        size_t length = names_length(names, j);
        SCOPED char *folded = is_folded_ascii(name, length) ? NULL : fold_case(name, length, error);
        if (folded && strcmp(folded, name) != 0)
            name_table_add(folds, folded, strlen(folded), error);
    }
    return !failed(error);
}

/* Collective. A new array of how often each column's word occurs. */
static double *count_occurrences(loader *in, bool in_sequence, parnmf_error *error) {
    double *counts = allocate_zeroed(in->cols, sizeof *counts, error);
    for (int64_t i = 0; i < in->spill.count && !failed(error); i++) {
        stored_fragment *stored = &in->spill.fragments[i];
        const csr *words = &stored->fragment.matrix;
        if (!spill_fetch(&in->spill, stored, error))
            break;
        for (int64_t p = 0; p < stored->entries; p++)
            counts[csr_column(words, p)] += in_sequence ? 1 : csr_value(words, p);
        spill_put_back(&in->spill, stored, false, error);
    }
    if (agree(in->comm, error))
        all_reduce(in->comm, counts, in->cols, MPI_DOUBLE, MPI_SUM);
    return counts;
}

typedef struct {
    const char *name;
    double count;
} spelling;

/* Names without counts beat all that have them. */
static void offer_spellings(const name_list *names, const double *counts, const name_table *folds,
                            spelling *best, parnmf_error *error) {
    for (int64_t j = 0; j < names->count; j++) {
        int64_t fold = find_folded(folds, names_get(names, j), names_length(names, j), error);
        spelling offered = {names_get(names, j), counts ? counts[j] : HUGE_VAL};
        if (fold >= 0 && offered.count >= best[fold].count)
            best[fold] = offered;
    }
}

/* Collective. Words that fold alike take the model's spelling, or else their commonest. */
static bool unite_spellings(loader *in, bool in_sequence, parnmf_error *error) {
    const name_list *names = &in->column_names;
    const name_list *of_model = in->trained ? &in->trained->column_names : &(name_list){0};
    SCOPED_BY(name_table_free) name_table folds = {0};
    if (add_changed_folds(names, &folds, error))
        add_changed_folds(of_model, &folds, error);
    if (!agree(in->comm, error) || folds.names.count == 0)
        return !failed(error);
    SCOPED spelling *best = allocate_zeroed(folds.names.count, sizeof *best, error);
    SCOPED int64_t *numbers = allocate(in->cols, sizeof *numbers, error);
    SCOPED double *counts = count_occurrences(in, in_sequence, error);
    if (failed(error))
        return false;
    offer_spellings(of_model, NULL, &folds, best, error);
    offer_spellings(names, counts, &folds, best, error);
    SCOPED_BY(name_table_free) name_table terms = {0};
    bool changes = false;
    for (int64_t j = 0; j < in->cols && !failed(error); j++) {
        const char *own = names_get(names, j);
        int64_t fold = find_folded(&folds, own, names_length(names, j), error);
        const char *chosen = fold >= 0 && best[fold].name ? best[fold].name : own;
        numbers[j] = name_table_add(&terms, chosen, strlen(chosen), error);
        changes |= strcmp(chosen, own) != 0;
    }
    return agree(in->comm, error) && (!changes || adopt_terms(in, &terms, numbers, error));
}

/* Phrases
 *
 * Most phrases occur once, so a table of them all would grow with the corpus. A first pass counts
 * them in a sketch of fixed size instead (Cormode and Muthukrishnan's count-min), and only those
 * that may reach a threshold get a column. The threshold grows with the corpus, so that at most
 * MOST_PHRASES can truly reach it. */

enum { MOST_PHRASES = 1 << 19, SKETCH_CELLS = 16 * MOST_PHRASES, PROBES = 3 };

typedef struct {
    int longest;
    uint32_t threshold;  /* 0 if a model alone decides */
    uint32_t *sketch;    /* NULL unless the threshold is over 1 */
    name_table of_model; /* a model's phrases, which are wanted in any case */
    name_table terms;    /* the words, and then the phrases that this rank has kept */
} phrase_finder;

/* How many adjacent words end at entry p, up to the longest phrase. */
static int words_ending_at(const phrase_finder *finder, const csr *words, int64_t p) {
    int count = 1;
    while (count < finder->longest && csr_value(words, p + 1 - count) == FOLLOWING_WORD)
        count++;
    return count;
}

static uint32_t *sketch_cell(const phrase_finder *finder, const csr *words, range phrase,
                             int probe) {
    uint64_t key = (uint64_t)probe;
    for (int64_t p = phrase.first; p < range_end(phrase); p++)
        key = random_key(key, csr_column(words, p));
    return &finder->sketch[key % SKETCH_CELLS];
}

/* A cell stops at the threshold, so that its sum over the ranks cannot overflow. */
static void sketch_phrases(const phrase_finder *finder, const csr *words) {
    for (int64_t p = 0; p < csr_entries(words); p++)
        for (int length = words_ending_at(finder, words, p); length > 1; length--)
            for (int probe = 0; probe < PROBES; probe++) {
                uint32_t *cell = sketch_cell(finder, words, (range){p + 1 - length, length}, probe);
                *cell += *cell < finder->threshold;
            }
}

/* Collective. */
static bool make_sketch(loader *in, phrase_finder *finder, parnmf_error *error) {
    int64_t words = 0;
    for (int64_t i = 0; i < in->spill.count; i++)
        words += in->spill.fragments[i].entries;
    words = all_reduce_int64(in->comm, words, MPI_SUM);
    finder->threshold = (uint32_t)(1 + words * (finder->longest - 1) / MOST_PHRASES);
    if (finder->threshold == 1)
        return agree(in->comm, error);
    finder->sketch = allocate_zeroed(SKETCH_CELLS, sizeof *finder->sketch, error);
    for (int64_t i = 0; i < in->spill.count && !failed(error); i++) {
        stored_fragment *stored = &in->spill.fragments[i];
        if (!spill_fetch(&in->spill, stored, error))
            break;
        sketch_phrases(finder, &stored->fragment.matrix);
        spill_put_back(&in->spill, stored, false, error);
    }
    if (!agree(in->comm, error))
        return false;
    all_reduce(in->comm, finder->sketch, SKETCH_CELLS, MPI_UINT32_T, MPI_SUM);
    return true;
}

/* The phrase's number in `terms`, or -1 if it is not kept. */
static int64_t keep_phrase(phrase_finder *finder, const csr *words, range phrase,
                           parnmf_error *error) {
    bool frequent = finder->threshold > 0;
    for (int probe = 0; frequent && finder->sketch && probe < PROBES; probe++)
        frequent = *sketch_cell(finder, words, phrase, probe) >= finder->threshold;
    if (!frequent && !finder->of_model.slots)
        return -1;
    char text[LONGEST_PHRASE * (MAX_WORD_BYTES + 1)], *end = text;
    for (int64_t p = phrase.first; p < range_end(phrase); p++) {
        const name_list *names = &finder->terms.names;
        int64_t word = csr_column(words, p);
        end = mempcpy(end, names_get(names, word),
                      (size_t)min64((int64_t)names_length(names, word), MAX_WORD_BYTES));
        *end++ = ' ';
    }
    size_t length = (size_t)(end - 1 - text);
    bool wanted = frequent || name_table_find(&finder->of_model, text, length) >= 0;
    return wanted ? name_table_add(&finder->terms, text, length, error) : -1;
}

/* Replaces a sequence of words by an entry of 1 for each word and each phrase that is kept. */
static bool list_terms(phrase_finder *finder, csr *words, parnmf_error *error) {
    SCOPED_BY(csr_free) csr terms = {0};
    if (!csr_allocate(&terms, words->rows, INT32_MAX, finder->longest * csr_entries(words),
                      PARNMF_SINGLE, error))
        return false;
    for (int64_t row = 0, count = 0; row < words->rows; terms.offsets[++row] = count)
        for (int64_t p = words->offsets[row]; p < words->offsets[row + 1] && !failed(error); p++) {
            csr_set(&terms, count++, csr_column(words, p), 1);
            for (int length = words_ending_at(finder, words, p); length > 1; length--) {
                int64_t term = keep_phrase(finder, words, (range){p + 1 - length, length}, error);
                if (term >= 0)
                    csr_set(&terms, count++, term, 1);
            }
        }
    csr_free(words);
    return !failed(error) && csr_copy(&terms, PARNMF_SINGLE, 1, words, error);
}

/* The fragments grow, so they move to a new buffer, which keeps them within the budget. */
static void list_all_terms(loader *in, phrase_finder *finder, parnmf_error *error) {
    SCOPED_BY(spill_free) spill_buffer old = in->spill;
    in->spill = spill_create(old.budget, old.folder);
    for (int64_t i = 0; i < old.count && !failed(error); i++) {
        stored_fragment *stored = &old.fragments[i];
        if (!spill_fetch(&old, stored, error) ||
            !list_terms(finder, &stored->fragment.matrix, error))
            return;
        stored_fragment listed = {.fragment = stored->fragment};
        stored->fragment = (fragment){0};
        spill_discard(&old, stored);
        spill_add(&in->spill, &listed, error);
    }
}

static void phrase_finder_free(phrase_finder *finder) {
    free(finder->sketch);
    name_table_free(&finder->of_model);
    name_table_free(&finder->terms);
}

static bool add_phrases(loader *in, int longest, parnmf_error *error) {
    SCOPED_BY(phrase_finder_free) phrase_finder finder = {.longest = longest};
    if (in->trained)
        name_table_add_all(&finder.of_model, &in->trained->column_names, NULL, error);
    if ((!in->trained || in->options->adds_terms) && !make_sketch(in, &finder, error))
        return false;
    if (!failed(error) && name_table_add_all(&finder.terms, &in->column_names, NULL, error))
        list_all_terms(in, &finder, error);
    return agree(in->comm, error) && adopt_terms(in, &finder.terms, NULL, error);
}

bool settle_terms(loader *in, const input_options *options, parnmf_error *error) {
    const prepare_options *prepare = &options->prepare;
    bool phrases = prepare->ngrams > 1, are_words = in->all_raw_text && !options->transpose;
    if (phrases && (!are_words || options->vocab))
        return fail(error, PARNMF_BAD_ARGUMENT,
                    "`ngrams` needs raw text alone, without `transpose` or `vocab`");
    return !are_words || options->vocab ||
           ((prepare->tokenizer == PLAIN_TOKENIZER || unite_spellings(in, phrases, error)) &&
            (!phrases || add_phrases(in, prepare->ngrams, error)));
}
