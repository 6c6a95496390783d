/* Whatever scan_number takes for a number must have the bits that strtod gives it. */
#include "io/text/numbers.h"

#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_BYTES = 64, PADDING = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size > MOST_BYTES)
        return -1;
    char text[MOST_BYTES + PADDING] = "";
    memcpy(text, bytes, size);
    double value = 0;
    int64_t index = 0;
    const char *end = scan_number(text, '.', &value);
    assert(!scan_index(text, &index) || (end && (double)index == value));
    if (!end)
        return 0;
    text[end - text] = '\0';
    for (char *fortran; (fortran = strpbrk(text, "dD"));)
        *fortran = 'e';
    char *expected_end = NULL;
    double expected = strtod(text, &expected_end);
    assert(expected_end == end && (value == expected || (isnan(value) && isnan(expected))));
    return 0;
}
