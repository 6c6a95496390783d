/* Words that say nothing about a topic. */
#pragma once

#include "base/name_table.h"

/* Adds the built-in list "english", the empty list "none", or a file's entries, with their case
 * folded. `as_text` splits entries into words just as raw text is split. */
bool stop_words_load(const char *source, bool as_text, name_table *words, parnmf_error *error);
