/* From the words of raw text to its terms. These steps need the whole corpus, and so follow the
 * reading: they give the spellings of a word one column, and add columns for phrases. Their results
 * do not depend on the ranks, the threads or the shards. */
#pragma once

#include "io/reading/loader.h"

/* Collective. `options` are those that the text was read with. */
bool settle_terms(loader *in, const input_options *options, parnmf_error *error);
