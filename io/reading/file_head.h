/* The name and the first lines of a file: what its format is recognized by. */
#pragma once

#include "io/text/lines.h"

/* {0} may be freed. */
typedef struct {
    const char *path;
    bool is_folder, compressed;
    bool binary;        /* a NUL is among its first bytes */
    char extension[16]; /* in lower case, without the dot; "mtx" for a.MTX.gz */
    char *bytes, *end;  /* whole lines, decompressed, past any BOM and padded; none for a folder */
} file_head;

/* Local. Refuses an empty file. */
bool head_read(const char *path, file_head *head, parnmf_error *error);
void head_free(file_head *head);

/* Whether the extension is one of the words of `list`, such as " mtx mm ". */
bool has_extension(const file_head *head, const char *list);

bool has_magic(const file_head *head, const char *first_bytes);
