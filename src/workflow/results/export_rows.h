/* What each exported table holds. Every function is collective, and fills a table that is begun. */
#pragma once

#include "io/table_file.h"
#include "workflow/results/export.h"

/* From the "topics" of describe_model_topics: a line for each topic, or for each of its terms. */
bool write_topic_lines(parnmf_job *job, const parnmf_model *model, const json_t *topics,
                       table_file *table);
bool write_term_lines(parnmf_job *job, const json_t *attributes, const json_t *topics,
                      table_file *table);

/* A line for each document, with the `most` topics that have the largest shares of it. */
bool write_document_lines(parnmf_job *job, const exported_model *source, int most,
                          table_file *table);

/* A line for each row of W or column of H, with enough digits to give the stored numbers back. */
bool write_factor_lines(parnmf_job *job, const exported_model *source, parnmf_factor which,
                        table_file *table);

/* A line for each field, group and topic. */
bool write_prevalence_lines(parnmf_job *job, const exported_model *source, table_file *table);

/* Every gene's marker score in every topic. */
bool write_marker_lines(parnmf_job *job, const parnmf_model *model, table_file *table);
