#include "io/text/lines.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "comm/collective.h"
#include "io/text/c_locale.h"

#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    BLOCK_BYTES = 1 << 20,
    STEP_BYTES = 1 << 16,
    FIRST_LINE_BYTES = 1 << 24, /* how far to look for the way in which lines end */
    COUNTED_RUN = 192, /* its newlines fit a byte, so they are counted a full vector at a time */
    OVERHANG_BYTES = 1 << 12 /* read past a block, in the hope that its last line ends there */
};

/* Room for `count` more bytes, a final newline and the padding. */
static bool make_room(text_buffer *buffer, int64_t count, parnmf_error *error) {
    return reserve(&buffer->bytes, &buffer->capacity, buffer->length + count + 1 + TEXT_PADDING, 1,
                   error);
}

static void pad(const text_buffer *buffer) {
    memset(buffer->bytes + buffer->length, 0, TEXT_PADDING);
}

static void returns_to_newlines(char *bytes, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        bytes[i] = bytes[i] == '\r' ? '\n' : bytes[i];
}

/* Takes in `count` bytes that were read to the buffer's end. */
static void extend(text_buffer *buffer, int64_t count, bool bare_returns, bool at_end) {
    if (bare_returns)
        returns_to_newlines(buffer->bytes + buffer->length, count);
    buffer->length += count;
    if (at_end && buffer->length > 0 && buffer->bytes[buffer->length - 1] != '\n')
        buffer->bytes[buffer->length++] = '\n';
    pad(buffer);
}

static int64_t count_newlines(const char *bytes, int64_t count) {
    int64_t newlines = 0;
    for (int64_t first = 0; first < count; first += COUNTED_RUN) {
        uint8_t in_run = 0;
        for (int64_t i = first, end = min64(first + COUNTED_RUN, count); i < end; i++)
            in_run = (uint8_t)(in_run + (bytes[i] == '\n'));
        newlines += in_run;
    }
    return newlines;
}

int64_t count_lines_in(const text_block *block) {
    return count_newlines(block->begin, block->end - block->begin);
}

/* The position after the first newline at or past `from`, or -1. */
static int64_t line_end(const text_buffer *buffer, int64_t from) {
    const char *newline = from < buffer->length
                              ? memchr(buffer->bytes + from, '\n', (size_t)(buffer->length - from))
                              : NULL;
    return newline ? newline + 1 - buffer->bytes : -1;
}

static int64_t lines_before(const text_file *file, int64_t offset) {
    char bytes[STEP_BYTES];
    parnmf_error ignored = {0};
    int64_t lines = 0;
    for (int64_t at = 0, got = 1; got > 0 && at < offset; at += got) {
        got = bytes_read_at(&file->stream, at, bytes, min64(STEP_BYTES, offset - at), &ignored);
        if (file->bare_returns)
            returns_to_newlines(bytes, got);
        lines += count_newlines(bytes, got);
    }
    return lines;
}

void record_failure_at(const text_block *block, const char *at, parnmf_error *error,
                       const char *format, ...) {
    if (failed(error))
        return;
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    int64_t line =
        block->first_line ? block->first_line : 1 + lines_before(block->file, block->offset);
    line += count_newlines(block->begin, at - block->begin);
    record_failure(error, PARNMF_BAD_INPUT, "%s, line %lld: %s", block->file->stream.path,
                   (long long)line, message);
}

static bool refuse_long_line(const text_block *block, const char *at, parnmf_error *error) {
    return fail_at(block, at, error, "the line is longer than the limit of %d MiB",
                   MAX_LINE_BYTES >> 20);
}

static bool read_ahead(text_file *file, int64_t count, parnmf_error *error) {
    text_buffer *ahead = &file->ahead;
    if (file->taken > 0) {
        ahead->length -= file->taken;
        memmove(ahead->bytes, ahead->bytes + file->taken, (size_t)ahead->length);
        file->origin += file->taken;
        file->taken = 0;
    }
    if (!make_room(ahead, count, error))
        return false;
    int64_t got = bytes_read(&file->stream, ahead->bytes + ahead->length, count, error);
    file->at_end = got < count;
    extend(ahead, max64(got, 0), file->bare_returns, file->at_end);
    return got >= 0;
}

/* Whether the first line ends in a CR that no LF follows, and no other line ends in an LF. */
static bool has_bare_returns(const text_file *file) {
    size_t length = (size_t)file->stream.position;
    const char *first = memchr(file->ahead.bytes, '\r', length);
    return first && (file->at_end || first + 1 < file->ahead.bytes + length) &&
           !memchr(file->ahead.bytes, '\n', length - (file->at_end && first[1] != '\n'));
}

bool text_open(text_file *file, const char *path, parnmf_error *error) {
    *file = (text_file){0};
    if (!bytes_open(&file->stream, path, error) || !read_ahead(file, STEP_BYTES, error))
        return false;
    text_buffer *ahead = &file->ahead;
    while (!file->at_end && ahead->length < FIRST_LINE_BYTES && line_end(ahead, 0) < 0 &&
           !has_bare_returns(file))
        if (!read_ahead(file, ahead->length, error))
            return false;
    if (memcmp(ahead->bytes, "\xff\xfe", 2) == 0 || memcmp(ahead->bytes, "\xfe\xff", 2) == 0)
        return fail(error, PARNMF_BAD_INPUT,
                    "%s, line 1: the text is in UTF-16 or UTF-32; save it as UTF-8", path);
    if (memcmp(ahead->bytes, "\xef\xbb\xbf", 3) == 0)
        file->taken = 3;
    file->bare_returns = has_bare_returns(file);
    if (file->bare_returns) {
        ahead->length = 0;
        extend(ahead, file->stream.position, true, file->at_end);
    }
    return true;
}

void text_close(text_file *file) {
    bytes_close(&file->stream);
    free(file->ahead.bytes);
    *file = (text_file){0};
}

/* Hands out the next lines: the fewest that make `wanted` bytes, or all that are left. */
static bool take_lines(text_file *file, int64_t wanted, text_block *block, parnmf_error *error) {
    text_buffer *ahead = &file->ahead;
    int64_t end = 0;
    *block = (text_block){.file = file, .first_line = file->lines + 1};
    while ((end = line_end(ahead, file->taken + wanted - 1)) < 0 && !file->at_end) {
        int64_t held = ahead->length - file->taken;
        block->begin = ahead->bytes + file->taken;
        if (held - wanted >= MAX_LINE_BYTES)
            return refuse_long_line(block, block->begin + wanted, error);
        if (!read_ahead(file, max64(wanted - held, held / 4) + STEP_BYTES, error))
            return false;
    }
    block->begin = ahead->bytes + file->taken;
    file->taken = end < 0 ? ahead->length : end;
    block->end = ahead->bytes + file->taken;
    file->lines += count_lines_in(block);
    return block->begin < block->end;
}

bool text_next_line(text_file *file, text_block *line, parnmf_error *error) {
    return take_lines(file, 1, line, error);
}

int64_t text_block_bytes(void) {
    return min64(BLOCK_BYTES, transfer_limit(1));
}

bool text_next_block(text_file *file, text_block *block, parnmf_error *error) {
    return take_lines(file, text_block_bytes(), block, error);
}

bool text_refill(text_file *file, const char *rest, text_block *block, parnmf_error *error) {
    text_buffer *ahead = &file->ahead;
    if (rest) {
        int64_t held = block->end - rest;
        if (held >= MAX_LINE_BYTES)
            return refuse_long_line(block, rest, error);
        file->lines += count_newlines(block->begin, rest - block->begin);
        file->taken = rest - ahead->bytes;
        if (!file->at_end && !read_ahead(file, max64(held, text_block_bytes()), error))
            return false;
    }
    *block = (text_block){ahead->bytes + file->taken, ahead->bytes + ahead->length, .file = file,
                          .first_line = file->lines + 1};
    return true;
}

const char *whole_lines_end(const text_block *block) {
    const char *last = memrchr(block->begin, '\n', (size_t)(block->end - block->begin));
    return last ? last + 1 : block->begin;
}

void keep_first_failure(first_failure *first, int64_t order, const parnmf_error *error) {
    pthread_mutex_lock(&first->lock);
    if (failed(error) && order < first->order) {
        first->order = order;
        first->error = *error;
    }
    pthread_mutex_unlock(&first->lock);
}

typedef struct {
    text_file *file;
    int rank, ranks;
    int64_t block_bytes;
    int64_t start;     /* the offset of block 0 */
    int64_t next, end; /* this rank's blocks */
    first_failure failure;
    pthread_mutex_t lock;
} scan;

/* Compressed data cannot be entered in the middle, so each of P ranks reads it all and keeps every
 * P-th block. */
static bool take_streamed_block(scan *s, text_buffer *buffer, text_block *block,
                                parnmf_error *error) {
    do {
        bool more = take_lines(s->file, s->block_bytes, block, error);
        block->order = s->next++;
        if (!more)
            return false;
    } while (block->order % s->ranks != s->rank);
    int64_t length = block->end - block->begin;
    buffer->length = 0;
    if (!make_room(buffer, length, error))
        return false;
    block->begin = memcpy(buffer->bytes, block->begin, (size_t)length);
    block->end = block->begin + length;
    extend(buffer, length, false, false);
    return true;
}

static bool read_more(const text_file *file, int64_t origin, int64_t count, text_buffer *buffer,
                      parnmf_error *error) {
    if (!make_room(buffer, count, error))
        return false;
    int64_t got = bytes_read_at(&file->stream, origin + buffer->length,
                                buffer->bytes + buffer->length, count, error);
    extend(buffer, max64(got, 0), file->bare_returns, got < count);
    return got >= 0 &&
           (buffer->length > 0 ||
            fail(error, PARNMF_IO_ERROR, "%s shrank while it was read", file->stream.path));
}

/* A block of a plain file is the lines that begin in its range of bytes, which may be none. */
static bool load_block(const scan *s, text_buffer *buffer, text_block *block, parnmf_error *error) {
    int64_t lead = block->order > 0; /* the byte before tells whether a line begins here */
    int64_t origin = s->start + block->order * s->block_bytes - lead;
    int64_t span = min64(s->block_bytes + lead, s->file->stream.size - origin);
    buffer->length = 0;
    if (!read_more(s->file, origin, span + OVERHANG_BYTES, buffer, error))
        return false;
    int64_t begin = lead ? line_end(buffer, 0) : 0, end = 0;
    if (begin < 0 || begin >= span)
        return true;
    span = min64(span, buffer->length);
    *block = (text_block){.order = block->order, .file = s->file, .offset = origin + begin};
    while ((end = line_end(buffer, span - 1)) < 0) {
        block->begin = buffer->bytes + begin;
        if (buffer->length - span >= MAX_LINE_BYTES)
            return refuse_long_line(block, buffer->bytes + span, error);
        if (!read_more(s->file, origin, buffer->length / 4 + STEP_BYTES, buffer, error))
            return false;
    }
    buffer->length = end;
    pad(buffer);
    block->begin = buffer->bytes + begin;
    block->end = buffer->bytes + end;
    return true;
}

static bool next_block(scan *s, text_buffer *buffer, text_block *block, parnmf_error *error) {
    bool streamed = s->file->stream.compressed;
    pthread_mutex_lock(&s->lock);
    *block = (text_block){.order = s->next};
    bool more = s->failure.order == INT64_MAX &&
                (streamed ? take_streamed_block(s, buffer, block, error) : s->next++ < s->end);
    pthread_mutex_unlock(&s->lock);
    return more && (streamed || load_block(s, buffer, block, error));
}

static void parse_blocks(scan *s, block_parser parse, void *context) {
    SCOPED_BY(restore_locale) locale_t before = use_c_locale();
    text_buffer buffer = {0};
    text_block block;
    parnmf_error error = {0};
    while (!failed(&error) && next_block(s, &buffer, &block, &error)) {
        block.thread = omp_get_thread_num();
        if (block.begin != block.end)
            parse(&block, context, &error);
    }
    free(buffer.bytes);
    keep_first_failure(&s->failure, block.order, &error);
}

bool text_scan(text_file *file, MPI_Comm comm, int threads, block_parser parse, void *context,
               parnmf_error *error) {
    if (!agree(comm, error))
        return false;
    scan s = {.file = file,
              .rank = comm_rank(comm),
              .ranks = comm_size(comm),
              .block_bytes = text_block_bytes(),
              .failure = NO_FAILURE,
              .lock = PTHREAD_MUTEX_INITIALIZER};
    bool parallel = !file->at_end;
    if (!file->stream.compressed) {
        s.start = min64(file->origin + file->taken, file->stream.size);
        int64_t blocks = divide_up(file->stream.size - s.start, s.block_bytes);
        range share = even_share(blocks, s.ranks, s.rank);
        s.next = share.first;
        s.end = range_end(share);
        parallel = share.count > 1;
    }
#pragma omp parallel num_threads(threads) if (parallel)
    parse_blocks(&s, parse, context);
    if (all_reduce_int64(comm, s.failure.order, MPI_MIN) == s.failure.order)
        *error = s.failure.error;
    return agree(comm, error);
}
