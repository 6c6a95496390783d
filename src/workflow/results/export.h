/* The two forms of an export. Both are collective, and stream the factors. */
#pragma once

#include "workflow/results/normalized.h"

typedef struct {
    parnmf_model *model;
    normalized_model normalized;
    json_t *prevalence; /* or NULL */
} exported_model;

/* Fills a folder with tables. Appends the files' names to the JSON array `written`. */
bool export_tables(parnmf_job *job, const exported_model *source, const char *path,
                   json_t *written);

bool export_anndata(parnmf_job *job, const exported_model *source, const char *path);
