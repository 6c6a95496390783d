/* A text file, plain or compressed, as lines: the first few one by one, and the rest in blocks
 * that are shared out over ranks and threads.
 *
 * A UTF-8 BOM is skipped and UTF-16 is refused. Every line ends in '\n', the last one too, and so
 * do those of a file that ends them in a bare CR. The CR of a CRLF is left in place. */
#pragma once

#include "io/text/byte_stream.h"

#include <pthread.h>
#include <string.h>

enum {
    MAX_LINE_BYTES = 256 << 20,
    TEXT_PADDING = 64 /* bytes that may be read, and are zero, after the end of a block */
};

typedef struct {
    char *bytes;
    int64_t length, capacity;
} text_buffer;

/* {0} may be closed. */
typedef struct {
    byte_stream stream;
    text_buffer ahead; /* read from the stream */
    int64_t origin;    /* the offset of `ahead` in the stream */
    int64_t taken;     /* bytes of `ahead` that have been handed out */
    int64_t lines;     /* that have been handed out */
    bool bare_returns, at_end;
} text_file;

/* Whole lines. A parser may write to them, but must leave each '\n' where it is. */
typedef struct {
    char *begin, *end;
    int64_t order; /* ascends through the file, over all ranks */
    int thread;
    const text_file *file;
    int64_t offset;     /* of `begin` in the file, if first_line is 0 */
    int64_t first_line; /* from 1; 0 if it has not been counted */
} text_block;

static inline const char *next_line(const char *at) {
    return (const char *)rawmemchr(at, '\n') + 1;
}

bool text_open(text_file *file, const char *path, parnmf_error *error);
void text_close(text_file *file);

/* The next line as a block, valid until the next call. False at the end and on failure. */
bool text_next_line(text_file *file, text_block *line, parnmf_error *error);

/* The same for the next lines that make up about text_block_bytes(). */
bool text_next_block(text_file *file, text_block *block, parnmf_error *error);
int64_t text_block_bytes(void);

/* For records that are not lines. Drops what the last such block held before `rest`, and reads on
 * if there is more. The block may end within a line. Without `rest`, it is what is at hand. */
bool text_refill(text_file *file, const char *rest, text_block *block, parnmf_error *error);

/* Where the whole lines of such a block end. */
const char *whole_lines_end(const text_block *block);

int64_t count_lines_in(const text_block *block);

/* Of the failures of several threads, the one that comes first in the input. */
typedef struct {
    _Atomic int64_t order; /* INT64_MAX while there is none */
    parnmf_error error;
    pthread_mutex_t lock;
} first_failure;

#define NO_FAILURE                                                                                 \
    { .order = INT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER }

/* Thread-safe. Does nothing unless `error` holds a failure. */
void keep_first_failure(first_failure *first, int64_t order, const parnmf_error *error);

/* Runs on many threads at once. `error` is the call's own. */
typedef bool (*block_parser)(const text_block *block, void *context, parnmf_error *error);

/* Collective. Parses the rest of the file, each block (about 1 MiB) on one thread of one rank. Of
 * several failures it reports the first in the file. It agrees first, on any earlier failure. */
bool text_scan(text_file *file, MPI_Comm comm, int threads, block_parser parse, void *context,
               parnmf_error *error);

/* Records "PATH, line N: message" for the line that `at` points into. It may have to count the
 * lines before the block, so it is for failures only. */
void record_failure_at(const text_block *block, const char *at, parnmf_error *error,
                       const char *format, ...) __attribute__((format(printf, 4, 5), cold));

#define fail_at(...) (record_failure_at(__VA_ARGS__), false)
