#include "cli/results/report_page.h"

#include "cli/page/page.h"

#include <errno.h>
#include <string.h>

enum { PAGE_DIGITS = 7 };

/* With no '<' in it, no text in the data can end the element that holds it. */
static int write_data(const char *text, size_t size, void *out) {
    for (size_t i = 0; i < size; i++)
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            putc_unlocked(text[i], (FILE *)out);
    return 0;
}

bool write_report_page(const output *out, const json_t *data, parnmf_error *error) {
    FILE *page = fopen(out->temporary, "w");
    bool written = page && fputs((const char *)page_before_data, page) >= 0 &&
                   json_dump_callback(data, write_data, page,
                                      JSON_COMPACT | JSON_REAL_PRECISION(PAGE_DIGITS)) == 0 &&
                   fputs((const char *)page_after_data, page) >= 0 && !ferror(page);
    if (page && fclose(page) != 0)
        written = false;
    return written ||
           fail(error, PARNMF_IO_ERROR, "cannot write %s: %s", out->path, strerror(errno));
}
