/* Telling a table from prose, where the file's name does not. */
#pragma once

#include "io/reading/file_head.h"

/* Whether it is named as CSV or TSV is, or most of its lines are fields that end in a number. */
bool looks_delimited(const file_head *head);
