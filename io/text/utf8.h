/* Refusing bytes that are no text. */
#pragma once

#include "io/text/lines.h"

bool is_utf8(const char *name);

/* Turns each byte that is no part of valid UTF-8 into '?'. For the name of a file, which need not
 * be text, as the name of a row. */
void replace_bad_bytes(char *name);

/* Refuses such a byte, or a NUL, for the line that `line` points into; is false. */
bool refuse_byte(const text_block *block, const char *line, char byte, parnmf_error *error);

/* Refuses a name that has one. If it lies in the block, `line` may be NULL. */
bool check_name(const text_block *block, const char *line, const char *name, size_t length,
                parnmf_error *error);
