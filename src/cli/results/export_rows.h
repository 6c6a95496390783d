/* What each exported table holds. Every function is collective, and fills a table that is begun. */
#pragma once

#include "cli/session.h"
#include "io/stored/model_scan.h"
#include "io/table_file.h"

/* From the "topics" of describe_model_topics: a line for each topic, or for each of its terms. */
bool write_topic_lines(session *s, const json_t *topics, table_file *table);
bool write_term_lines(session *s, const json_t *topics, table_file *table);

/* A line for each document, with its `most` heaviest topics. */
bool write_document_lines(session *s, const scanned_model *model, int most, table_file *table);

/* A line for each row of W or column of H, with enough digits to give the stored numbers back. */
bool write_factor_lines(session *s, const scanned_model *model, parnmf_factor which,
                        table_file *table);
