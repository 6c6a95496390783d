#include "io/reading/spill_buffer.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    void *address; /* of the pointer */
    int64_t bytes;
} array_view;

static void view_arrays(stored_piece *stored, array_view views[PIECE_ARRAYS]) {
    csr *lines = &stored->piece.lines;
    name_list *names = &stored->piece.names;
    views[0] = (array_view){&lines->offsets, 8 * (lines->rows + 1)};
    views[1] = (array_view){&stored->piece.indices, 8 * lines->rows};
    views[2] = (array_view){&lines->columns32, 4 * stored->entries};
    views[3] = (array_view){&lines->columns64, 8 * stored->entries};
    views[4] = (array_view){&lines->values32, 4 * stored->entries};
    views[5] = (array_view){&lines->values64, 8 * stored->entries};
    views[6] = (array_view){&names->starts, 8 * names->count};
    views[7] = (array_view){&names->text, names->bytes};
}

static char *array_of(array_view view) {
    char *array = NULL;
    memcpy(&array, view.address, sizeof array);
    return array;
}

/* Notes which arrays the piece has, and returns their size. */
static int64_t measure(stored_piece *stored) {
    array_view views[PIECE_ARRAYS];
    view_arrays(stored, views);
    int64_t total = 0;
    for (int a = 0; a < PIECE_ARRAYS; a++) {
        stored->array_bytes[a] = array_of(views[a]) ? views[a].bytes : -1;
        total += max64(stored->array_bytes[a], 0);
    }
    return total;
}

static void free_arrays(stored_piece *stored) {
    array_view views[PIECE_ARRAYS];
    view_arrays(stored, views);
    for (int a = 0; a < PIECE_ARRAYS; a++)
        release(views[a].address);
}

void piece_free(piece *p) {
    if (p->borrowed)
        p->lines = (csr){0};
    csr_free(&p->lines);
    names_free(&p->names);
    release(&p->indices);
}

spill_buffer spill_create(int64_t budget, const char *folder) {
    return (spill_buffer){
        .budget = budget, .folder = folder, .descriptor = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void spill_free(spill_buffer *p) {
    for (int64_t i = 0; i < p->count; i++)
        piece_free(&p->pieces[i].piece);
    free(p->pieces);
    if (p->file_bytes > 0)
        close(p->descriptor);
    *p = spill_create(p->budget, p->folder);
}

static bool fail_on_disk(const spill_buffer *p, parnmf_error *error) {
    return fail(error, PARNMF_IO_ERROR, "the temporary file in %s: %s", p->folder, strerror(errno));
}

static bool create_file(spill_buffer *p, parnmf_error *error) {
    SCOPED char *path = format_text(error, "%s/.parnmf-XXXXXX", p->folder);
    if (!path)
        return false;
    p->descriptor = mkostemp(path, O_CLOEXEC);
    return (p->descriptor >= 0 && unlink(path) == 0) || fail_on_disk(p, error);
}

static bool transfer(const spill_buffer *p, bool writing, char *bytes, range extent,
                     parnmf_error *error) {
    for (int64_t done = 0; done < extent.count;) {
        size_t left = (size_t)(extent.count - done);
        errno = EIO;
        ssize_t moved = writing ? pwrite(p->descriptor, bytes + done, left, extent.first + done)
                                : pread(p->descriptor, bytes + done, left, extent.first + done);
        if (moved <= 0 && errno != EINTR)
            return fail_on_disk(p, error);
        done += max64(moved, 0);
    }
    return true;
}

static bool transfer_arrays(const spill_buffer *p, stored_piece *stored, bool writing,
                            parnmf_error *error) {
    array_view views[PIECE_ARRAYS];
    view_arrays(stored, views);
    range extent = {stored->extent.first, 0};
    for (int a = 0; a < PIECE_ARRAYS; a++) {
        if (stored->array_bytes[a] < 0)
            continue;
        extent = (range){range_end(extent), views[a].bytes};
        char *array = writing ? array_of(views[a]) : allocate(extent.count, 1, error);
        memcpy(views[a].address, &array, sizeof array);
        if (!array || !transfer(p, writing, array, extent, error))
            return false;
    }
    return true;
}

static bool spill(spill_buffer *p, stored_piece *stored, parnmf_error *error) {
    int64_t bytes = measure(stored);
    if (p->descriptor < 0 && !create_file(p, error))
        return false;
    if (!stored->on_disk || bytes > stored->extent.count) {
        stored->extent = (range){p->file_bytes, bytes};
        p->file_bytes += bytes;
    }
    stored->on_disk = true;
    bool written = transfer_arrays(p, stored, true, error);
    free_arrays(stored);
    return written;
}

bool spill_add(spill_buffer *p, stored_piece *stored, parnmf_error *error) {
    stored->entries = stored->piece.lines.offsets ? csr_entries(&stored->piece.lines) : 0;
    stored->extent.count = stored->piece.borrowed ? 0 : measure(stored);
    pthread_mutex_lock(&p->lock);
    p->name_bytes += stored->piece.names.bytes + 8 * stored->piece.names.count;
    for (int64_t i = 0; i < stored->piece.names.count; i++)
        p->longest_name = max64(p->longest_name, (int64_t)names_length(&stored->piece.names, i));
    bool fits = stored->extent.count <= p->budget - p->held;
    bool added = reserve(&p->pieces, &p->capacity, p->count + 1, sizeof *stored, error) &&
                 (fits || spill(p, stored, error));
    if (added) {
        p->held += fits ? stored->extent.count : 0;
        p->pieces[p->count++] = *stored;
    } else {
        piece_free(&stored->piece);
    }
    pthread_mutex_unlock(&p->lock);
    return added;
}

bool spill_fetch(const spill_buffer *p, stored_piece *stored, parnmf_error *error) {
    return !stored->on_disk || transfer_arrays(p, stored, false, error);
}

bool spill_put_back(spill_buffer *p, stored_piece *stored, bool changed, parnmf_error *error) {
    if (stored->on_disk && changed)
        return spill(p, stored, error);
    if (stored->on_disk)
        free_arrays(stored);
    return true;
}

void spill_discard(spill_buffer *p, stored_piece *stored) {
    if (stored->on_disk) /* gives the disk space back, on the file systems that can */
        fallocate(p->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, stored->extent.first,
                  stored->extent.count);
    else
        __atomic_fetch_sub(&p->held, stored->extent.count, __ATOMIC_RELAXED);
    piece_free(&stored->piece);
    *stored = (stored_piece){0};
}

static bool numbers_lines(const piece *p, parnmf_factor axis) {
    return p->by_column == (axis == PARNMF_H);
}

void spill_shift(spill_buffer *p, int64_t first, parnmf_factor axis, int64_t shift) {
    for (int64_t i = first; i < p->count; i++) {
        stored_piece *stored = &p->pieces[i];
        *(numbers_lines(&stored->piece, axis) ? &stored->piece.first : &stored->piece.shift) +=
            shift;
    }
}

static bool renumber_lines(piece *p, const int64_t *map, parnmf_error *error) {
    int64_t *indices = allocate(p->lines.rows, sizeof *indices, error);
    if (!indices)
        return false;
    for (int64_t line = 0; line < p->lines.rows; line++)
        indices[line] = map[line_index(p, line)];
    free(p->indices);
    p->indices = indices;
    p->first = 0;
    return true;
}

static void renumber_entries(stored_piece *stored, const int64_t *map, int threads) {
    const csr lines = stored->piece.lines;
    int64_t shift = stored->piece.shift;
#pragma omp parallel for num_threads(threads) if (stored->entries > 1 << 15)
    for (int64_t i = 0; i < stored->entries; i++)
        if (lines.columns32)
            lines.columns32[i] = (int32_t)map[shift + lines.columns32[i]];
        else
            lines.columns64[i] = map[shift + lines.columns64[i]];
    stored->piece.shift = 0;
    stored->piece.clean = false;
}

bool spill_renumber(spill_buffer *p, int64_t first, parnmf_factor axis, int64_t *const *maps,
                    const int64_t *map, int threads, parnmf_error *error) {
    for (int64_t i = first; i < p->count; i++) {
        stored_piece *stored = &p->pieces[i];
        const int64_t *numbers = maps ? maps[stored->piece.thread] : map;
        if (stored->entries == 0)
            continue;
        if (!spill_fetch(p, stored, error))
            return false;
        if (!numbers_lines(&stored->piece, axis))
            renumber_entries(stored, numbers, threads);
        else if (!renumber_lines(&stored->piece, numbers, error))
            return false;
        if (!spill_put_back(p, stored, true, error))
            return false;
    }
    return true;
}
