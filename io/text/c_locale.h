/* Numbers are parsed and printed, and letters classified, as in the C locale, whatever the host
 * program has set. OpenMP's threads do not inherit the caller's, so each that parses begins with
 * `SCOPED_BY(restore_locale) locale_t before = use_c_locale();`. */
#pragma once

#include <locale.h>

static inline locale_t use_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void restore_locale(const locale_t *before) {
    locale_t used = uselocale(*before);
    if (used != *before)
        freelocale(used);
}
