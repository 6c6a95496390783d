#include "base/names.h"

#include "base/integers.h"
#include "base/memory.h"

#include <string.h>

bool names_append(name_list *names, const char *name, size_t length, parnmf_error *error) {
    int64_t bytes = names->bytes + (int64_t)length + 1;
    if (!reserve(&names->starts, &names->starts_capacity, names->count + 1, sizeof(int64_t),
                 error) ||
        !reserve(&names->text, &names->text_capacity, bytes, 1, error))
        return false;
    memcpy(names->text + names->bytes, name, length);
    names->text[bytes - 1] = '\0';
    names->starts[names->count++] = names->bytes;
    names->bytes = bytes;
    return true;
}

bool names_append_all(name_list *names, const char *text, int64_t bytes, parnmf_error *error) {
    for (int64_t at = 0; at < bytes;) {
        size_t length = strnlen(text + at, (size_t)(bytes - at));
        if (!names_append(names, text + at, length, error))
            return false;
        at += (int64_t)length + 1;
    }
    return true;
}

void names_free(name_list *names) {
    free(names->starts);
    free(names->text);
    *names = (name_list){0};
}

void names_measure(const name_list *names, int64_t first, int64_t count, name_lengths *lengths) {
    for (int64_t i = first; i < first + count; i++) {
        lengths->longest = max64(lengths->longest, (int64_t)names_length(names, i));
        lengths->sum += (int64_t)names_length(names, i);
    }
}

name_lengths names_lengths(const name_list *names) {
    name_lengths lengths = {0};
    names_measure(names, 0, names->count, &lengths);
    return lengths;
}
