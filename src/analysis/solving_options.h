#pragma once

#include <parnmf/parnmf.h>

/* The options for solving rows' weights under a fit's components, without its stopping rule. */
static inline parnmf_options solving_options(const parnmf_options *fitting) {
    parnmf_options solving = parnmf_default_options();
    solving.precision = fitting->precision;
    solving.threads = fitting->threads;
    return solving;
}
