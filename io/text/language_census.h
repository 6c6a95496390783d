/* Finds which terms of a corpus are function words, with no language named.
 *
 * One language's function word is another's content word, as "die", "car" and "war" are. So each
 * document's languages are told from its commonest function words, and a term is a function word if
 * it is one in most of the documents that have it. */
#pragma once

#include "base/name_table.h"
#include "io/text/languages.h"
#include "sparse/csr.h"

#include <mpi.h>

/* A bit for each language. */
typedef struct {
    unsigned listed_by, telltale_of;
} word_languages;

/* What a document's languages say of a word in it. */
enum { FUNCTION_WORD, CONTENT_WORD, LANGUAGE_UNKNOWN, VERDICTS };

/* {0} may be freed. */
typedef struct {
    name_table words;          /* of all languages */
    word_languages *languages; /* of each of those */
    int64_t *documents;        /* that have each of those, by verdict */
    int16_t *word_of;          /* each column's number among them, or -1 */
    int64_t rows, rows_in[LANGUAGE_COUNT];
} language_census;

bool census_begin(language_census *census, const name_list *columns, parnmf_error *error);

/* Counts canonical rows. */
bool census_add(language_census *census, const csr *rows, int threads, parnmf_error *error);

/* Collective. Sums the counts over the ranks. */
void census_share(MPI_Comm comm, language_census *census);

/* A bit for each language that at least one document in 20 is in, or else for English. */
unsigned census_main_languages(const language_census *census);

/* Adds the corpus's function words, with their case folded. */
bool census_function_words(const language_census *census, name_table *words, parnmf_error *error);

void census_free(language_census *census);
