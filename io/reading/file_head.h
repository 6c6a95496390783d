/* The name and the first lines of a file: what its format is recognized by. */
#pragma once

#include "io/input.h"
#include "io/text/lines.h"

/* {0} may be freed. */
typedef struct {
    const char *path;
    const input_options *options;
    bool is_folder, compressed;
    bool binary;        /* a NUL is among its first bytes */
    char extension[16]; /* in lower case, without the dot; "mtx" for a.MTX.gz */
    char *bytes, *end;  /* whole lines, decompressed, past any BOM and padded; none for a folder */
} file_head;

/* Local. Fills in a head that has its path and options. Refuses an empty file. */
bool head_read(file_head *head, parnmf_error *error);
void head_free(file_head *head);

/* Whether the extension is one of the words of `list`, such as " mtx mm ". */
bool has_extension(const file_head *head, const char *list);

bool has_magic(const file_head *head, const char *first_bytes);
