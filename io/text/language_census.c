#include "io/text/language_census.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/stop_words.h"
#include "io/text/words.h"

#include <omp.h>
#include <string.h>

static bool mark_list(language_census *census, const char *list, word_languages marks,
                      parnmf_error *error) {
    SCOPED_BY(name_table_free) name_table own = {0};
    if (!stop_words_add(list, &own, error))
        return false;
    for (int64_t i = 0; i < own.names.count; i++) {
        int64_t word = name_table_add(&census->words, names_get(&own.names, i),
                                      names_length(&own.names, i), error);
        if (word < 0)
            return false;
        census->languages[word].listed_by |= marks.listed_by;
        census->languages[word].telltale_of |= marks.telltale_of;
    }
    return true;
}

bool census_begin(language_census *census, const name_list *columns, parnmf_error *error) {
    int64_t most_words = 0; /* each takes two bytes or more, and a space */
    for (int l = 0; l < LANGUAGE_COUNT; l++)
        most_words += (int64_t)(strlen(languages[l].telltales) + strlen(languages[l].others)) / 2;
    census->languages = allocate_zeroed(most_words, sizeof *census->languages, error);
    census->documents = allocate_zeroed(most_words * VERDICTS, sizeof *census->documents, error);
    census->word_of = allocate(columns->count, sizeof *census->word_of, error);
    for (int l = 0; l < LANGUAGE_COUNT && !failed(error); l++)
        if (mark_list(census, languages[l].telltales, (word_languages){1U << l, 1U << l}, error))
            mark_list(census, languages[l].others, (word_languages){1U << l}, error);
    for (int64_t j = 0; j < columns->count && !failed(error); j++)
        census->word_of[j] = (int16_t)find_folded(&census->words, names_get(columns, j),
                                                  names_length(columns, j), error);
    return !failed(error);
}

/* The language that has most telltales among the words that no `known` language lists, as a bit.
 * It is 0 if they are fewer than `needed`, or if another language would explain the words as well.
 */
static unsigned next_language(const language_census *census, const int16_t *words, int64_t count,
                              unsigned known, int needed) {
    int telltales[LANGUAGE_COUNT] = {0}, best = 0;
    for (int64_t i = 0; i < count; i++) {
        word_languages word = census->languages[words[i]];
        for (unsigned of = word.listed_by & known ? 0 : word.telltale_of; of; of &= of - 1)
            telltales[__builtin_ctz(of)]++;
    }
    for (int l = 1; l < LANGUAGE_COUNT; l++)
        best = telltales[l] > telltales[best] ? l : best;
    if (telltales[best] < needed)
        return 0;
    unsigned listing_all = ~0U;
    for (int64_t i = 0; i < count; i++)
        if (census->languages[words[i]].listed_by >> best & 1)
            listing_all &= census->languages[words[i]].listed_by;
    return listing_all == 1U << best ? listing_all : 0;
}

/* A second language needs more proof, since names and quotations bring a few foreign words. */
static void count_document(const language_census *census, const int16_t *words, int64_t count,
                           int64_t *rows_in, int64_t *documents) {
    unsigned known = 0;
    for (unsigned next = 0; (next = next_language(census, words, count, known, known ? 3 : 2));) {
        rows_in[__builtin_ctz(next)]++;
        known |= next;
    }
    for (int64_t i = 0; i < count; i++) {
        bool listed = census->languages[words[i]].listed_by & known;
        int verdict = listed ? FUNCTION_WORD : known ? CONTENT_WORD : LANGUAGE_UNKNOWN;
        documents[words[i] * VERDICTS + verdict]++;
    }
}

bool census_add(language_census *census, const csr *rows, int threads, parnmf_error *error) {
    int64_t room = 64; /* keeps the threads' words in cache lines of their own */
    for (int64_t j = 0; j < rows->cols; j++)
        room += census->word_of[j] >= 0;
    SCOPED int16_t *scratch = allocate(threads * room, sizeof *scratch, error);
    if (!scratch)
        return false;
    int64_t *rows_in = census->rows_in, *documents = census->documents;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 1024) reduction(+ : rows_in[:LANGUAGE_COUNT], documents[:census->words.names.count * VERDICTS])
    for (int64_t i = 0; i < rows->rows; i++) {
        int16_t *words = scratch + omp_get_thread_num() * room;
        int64_t count = 0;
        for (int64_t p = rows->offsets[i]; p < rows->offsets[i + 1]; p++) {
            words[count] = census->word_of[csr_column(rows, p)];
            count += words[count] >= 0; /* a branch could not be predicted */
        }
        count_document(census, words, count, rows_in, documents);
    }
    census->rows += rows->rows;
    return true;
}

void census_share(MPI_Comm comm, language_census *census) {
    census->rows = all_reduce_int64(comm, census->rows, MPI_SUM);
    all_reduce(comm, census->rows_in, LANGUAGE_COUNT, MPI_INT64_T, MPI_SUM);
    all_reduce(comm, census->documents, census->words.names.count * VERDICTS, MPI_INT64_T, MPI_SUM);
}

unsigned census_main_languages(const language_census *census) {
    unsigned found = 0;
    for (int l = 0; l < LANGUAGE_COUNT; l++)
        found |= (unsigned)(20 * census->rows_in[l] >= census->rows) << l;
    return found ? found : 1U << ENGLISH;
}

/* A document too short to show its language is taken to be in the corpus's main ones. */
bool census_function_words(const language_census *census, name_table *words, parnmf_error *error) {
    unsigned main_languages = census_main_languages(census);
    const name_list *all = &census->words.names;
    for (int64_t w = 0; w < all->count && !failed(error); w++) {
        const int64_t *documents = census->documents + w * VERDICTS;
        int64_t unknown = documents[LANGUAGE_UNKNOWN];
        int64_t lead = documents[FUNCTION_WORD] - documents[CONTENT_WORD] +
                       (census->languages[w].listed_by & main_languages ? unknown : -unknown);
        if (lead > 0)
            name_table_add(words, names_get(all, w), names_length(all, w), error);
    }
    return !failed(error);
}

void census_free(language_census *census) {
    name_table_free(&census->words);
    free(census->languages);
    free(census->documents);
    free(census->word_of);
    *census = (language_census){0};
}
