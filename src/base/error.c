#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void record_failure(parnmf_error *error, parnmf_status status, const char *format, ...) {
    if (failed(error))
        return;
    error->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}
