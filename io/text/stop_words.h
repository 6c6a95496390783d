/* Words that say nothing about a topic. */
#pragma once

#include "base/name_table.h"

/* Whether a source is a language, "auto" or "none", and not a file. */
bool is_built_in_list(const char *source);

/* Adds entries that white space or commas set apart, with their case folded. */
bool stop_words_add(const char *text, name_table *words, parnmf_error *error);

/* Adds a language's function words or a file's entries, likewise; "auto" and "none" add nothing.
 * `as_text` splits entries into words just as raw text is split. */
bool stop_words_load(const char *source, bool as_text, name_table *words, parnmf_error *error);
