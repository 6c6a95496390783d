/* What the usual names of a table's columns say of their content. */
#pragma once

#include <stdbool.h>

enum { NO_ROLE = -1, ROW_FIELD, COLUMN_FIELD, VALUE_FIELD, TRIPLET_FIELDS };

/* The part of a triplet that a name such as "doc_id", "gene" or "count" stands for. */
int role_of(const char *name);

/* Such as "index", "cell", "customer_id" or "EntrezID". */
bool names_an_identifier(const char *name);

/* What pandas calls an index that it has read back as a column. */
bool names_an_old_index(const char *name);

/* What spreadsheets and pandas call a row or a column of sums. */
bool names_a_total(const char *name);

bool names_documents(const char *name);
