/* Failures. An error is sticky: it keeps the first failure, so a run of local steps may go on
 * and be checked once. Functions return true on success. */
#pragma once

#include "base/team.h" /* here, so that no OpenMP region is without it */

#include <parnmf/parnmf.h>

/* Records a failure unless one is recorded already. */
void record_failure(parnmf_error *error, parnmf_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Records a failure and is false. A macro, so that static analysis sees the value. */
#define fail(...) (record_failure(__VA_ARGS__), false)

static inline bool failed(const parnmf_error *error) {
    return error->status != PARNMF_OK;
}

/* Records `cause`, if it is a failure, and is false then. */
static inline bool pass_on(const parnmf_error *cause, parnmf_error *error) {
    return !failed(cause) || fail(error, cause->status, "%s", cause->message);
}

/* True of a failure that says nothing about a file, and so is no reason to replace it. */
static inline bool is_system_failure(const parnmf_error *error) {
    return error->status == PARNMF_IO_ERROR || error->status == PARNMF_NO_MEMORY;
}
