/* Names come from users' files and may hold any bytes. These keep them text wherever they go. */
#pragma once

#include <jansson.h>
#include <parnmf/parnmf.h>
#include <stdio.h>

/* Writes text that cannot steer a terminal: a control character or a byte that is not UTF-8 appears
 * as \x1b or \u202e. Returns its width in columns; with `out` NULL it only measures. */
int write_visible(FILE *out, const char *text);

/* Writes a cell of a tab-separated table, which a spreadsheet neither splits nor runs. */
void write_cell(FILE *out, const char *text);

/* A new JSON string of the text, with \xff for each byte that is not UTF-8. */
json_t *json_text(const char *text);

/* What stands for a row or column without a name: "row 1" is the first. */
enum { LABEL_SIZE = 32 };
const char *numbered_label(parnmf_factor which, int64_t index, char label[LABEL_SIZE]);
