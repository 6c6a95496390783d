/* The two forms of `parnmf export`. Both are collective, and stream the factors. */
#pragma once

#include "cli/session.h"
#include "io/stored/model_scan.h"

typedef struct {
    const char *output;
    int top, document_topics;
    bool factors;
} export_settings;

/* Fills a folder with tables. Appends the files' paths to the JSON array `written`. */
bool export_tables(session *s, const scanned_model *model, const export_settings *settings,
                   json_t *written);

bool export_anndata(session *s, const scanned_model *model, const char *path);
