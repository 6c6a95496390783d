/* Names come from users' files and may hold any bytes. These keep them text wherever they go. */
#pragma once

#include "base/names.h"

#include <jansson.h>
#include <stdio.h>

/* Writes a cell of a tab-separated table, which a spreadsheet neither splits nor runs. */
void write_cell(FILE *out, const char *text);

/* A new JSON string of the text, with \xff for each byte that is not UTF-8. */
json_t *json_text(const char *text);

/* A new JSON number, or null if it is not finite. */
json_t *json_figure(double value);

/* What stands for a row or column without a name: "row 1" is the first. */
enum { LABEL_SIZE = 32 };
const char *numbered_label(parnmf_factor which, int64_t index, char label[LABEL_SIZE]);

/* The name at a place in a list that begins at row or column `first`, or the label if the list is
 * empty. */
const char *name_or_label(const name_list *names, int64_t place, parnmf_factor which, int64_t first,
                          char label[LABEL_SIZE]);
