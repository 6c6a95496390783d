/* The header of a .npy array. Whatever is accepted must describe a size that can be computed. */
#include "io/reading/npy.h"

#include "base/memory.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    enum { PREFIX = 10 };
    SCOPED char *text = calloc(PREFIX + size + 1, 1);
    if (!text)
        return 0;
    npy_header header;
    memcpy(text, bytes, size);
    npy_parse_header(text, (int64_t)size, &header);

    /* Again behind a valid prefix, so that every input reaches the dictionary. */
    const char prefix[PREFIX] = {'\x93', 'N', 'U', 'M',        'P',
                                 'Y',    1,   0,   (char)size, (char)(size >> 8)};
    memcpy(mempcpy(text, prefix, PREFIX), bytes, size);
    int64_t total = 0;
    if (npy_parse_header(text, PREFIX + (int64_t)size, &header) &&
        (header.length < 0 || header.size == 0 ||
         __builtin_mul_overflow(header.length, header.size, &total)))
        abort();
    return 0;
}
