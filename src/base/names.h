/* A list of strings in one buffer: the names of rows or columns. {0} is the empty list. */
#pragma once

#include "base/error.h"

#include <stddef.h>

typedef struct {
    int64_t count;
    int64_t *starts; /* where each name begins in `text` */
    char *text;      /* the names, each with its terminator */
    int64_t bytes;   /* of `text` in use */
    int64_t starts_capacity, text_capacity;
} name_list;

bool names_append(name_list *names, const char *name, size_t length, parnmf_error *error);

/* Appends each terminated string in `text`, which is laid out like a list's own. */
bool names_append_all(name_list *names, const char *text, int64_t bytes, parnmf_error *error);

typedef struct {
    int64_t longest, sum;
} name_lengths;

/* Takes the lengths of some names into `lengths`. */
void names_measure(const name_list *names, int64_t first, int64_t count, name_lengths *lengths);
name_lengths names_lengths(const name_list *names);

void names_free(name_list *names);

static inline const char *names_get(const name_list *names, int64_t index) {
    return names->text + names->starts[index];
}

static inline size_t names_length(const name_list *names, int64_t index) {
    int64_t end = index + 1 < names->count ? names->starts[index + 1] : names->bytes;
    return (size_t)(end - names->starts[index] - 1);
}
