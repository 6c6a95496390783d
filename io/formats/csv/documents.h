/* Telling a CSV or TSV file of documents from a table of numbers, and from prose. */
#pragma once

#include "io/reading/reader.h"

/* Local. `delimited` is whether the file would pass for a table. */
bool holds_documents(const file_head *head, const input_options *options, bool delimited);
