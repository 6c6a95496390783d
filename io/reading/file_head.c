#include "io/reading/file_head.h"

#include "base/integers.h"
#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* The head has at least three lines, since the header of a wide table alone looks like prose. */
enum { HEAD_BYTES = 1 << 16, HEAD_LINES = 3, MOST_HEAD_BYTES = 1 << 24 };

bool has_extension(const file_head *head, const char *list) {
    char word[sizeof head->extension + 2];
    snprintf(word, sizeof word, " %s ", head->extension);
    return strstr(list, word) != NULL;
}

bool has_magic(const file_head *head, const char *first_bytes) {
    return strncmp(head->bytes, first_bytes, strlen(first_bytes)) == 0;
}

static void find_extension(file_head *head) {
    const char *path = head->path, *end = strchr(path, '\0');
    while (end > path && end[-1] == '/')
        end--;
    for (const char *dot; (dot = memrchr(path, '.', (size_t)(end - path))); end = dot) {
        snprintf(head->extension, sizeof head->extension, "%.*s", (int)(end - dot - 1), dot + 1);
        for (char *c = head->extension; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        if (!has_extension(head, " gz bz2 xz zst zstd "))
            return;
    }
    *head->extension = '\0';
}

static bool append(text_buffer *text, const char *bytes, int64_t count, parnmf_error *error) {
    if (!reserve(&text->bytes, &text->capacity, text->length + count + TEXT_PADDING, 1, error))
        return false;
    memset(mempcpy(text->bytes + text->length, bytes, (size_t)count), 0, TEXT_PADDING);
    text->length += count;
    return true;
}

static bool wants_more(const text_file *file, const text_buffer *text) {
    return text->length < (file->lines < HEAD_LINES ? MOST_HEAD_BYTES : HEAD_BYTES);
}

static bool read_start(file_head *head, text_buffer *text, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    if (!text_open(&file, head->path, error))
        return false;
    int64_t first_bytes = min64(file.ahead.length, HEAD_BYTES);
    head->compressed = file.stream.compressed;
    head->binary = memchr(file.ahead.bytes, '\0', (size_t)first_bytes);
    bool endless = !memchr(file.ahead.bytes, '\n', (size_t)file.ahead.length); /* as JSON may be */
    if (head->binary || (endless && !file.at_end))
        return append(text, file.ahead.bytes + file.taken, first_bytes - file.taken, error) &&
               append(text, "\n", 1, error);
    for (text_block line; wants_more(&file, text) && text_next_line(&file, &line, error);)
        if (!append(text, line.begin, line.end - line.begin, error))
            return false;
    return text->length > 0 || fail(error, PARNMF_BAD_INPUT, "%s is empty", head->path);
}

bool head_read(file_head *head, parnmf_error *error) {
    struct stat status;
    head->is_folder = stat(head->path, &status) == 0 && S_ISDIR(status.st_mode);
    find_extension(head);
    text_buffer text = {0};
    if (append(&text, "", 0, error) && !head->is_folder)
        read_start(head, &text, error);
    head->bytes = text.bytes;
    head->end = text.bytes + text.length;
    return !failed(error);
}

void head_free(file_head *head) {
    release(&head->bytes);
}
