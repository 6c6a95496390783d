#pragma once

#include "io/output.h"

#include <jansson.h>

/* Local. Fills the output's temporary file with the page of cli/page, around this data. */
bool write_report_page(const output *out, const json_t *data, parnmf_error *error);
