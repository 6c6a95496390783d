#include "io/reading/spill_buffer.h"

#include "base/memory.h"
#include "io/reading/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { FRAGMENT_ARRAYS = 8 };

typedef struct {
    void *address; /* of the pointer */
    int64_t bytes;
    char *data; /* the pointer itself */
} array_view;

static array_view view_array(stored_fragment *stored, int which) {
    fragment *p = &stored->fragment;
    array_view view = (array_view[FRAGMENT_ARRAYS]){
        {&p->matrix.offsets, 8 * (p->matrix.rows + 1)}, {&p->indices, 8 * p->matrix.rows},
        {&p->matrix.columns32, 4 * stored->entries},    {&p->matrix.columns64, 8 * stored->entries},
        {&p->matrix.values32, 4 * stored->entries},     {&p->matrix.values64, 8 * stored->entries},
        {&p->names.starts, 8 * p->names.count},         {&p->names.text, p->names.bytes}}[which];
    memcpy(&view.data, view.address, sizeof view.data);
    return view;
}

/* Notes which arrays the fragment has, and returns their size. */
static int64_t measure(stored_fragment *stored) {
    int64_t total = 0;
    stored->arrays = 0;
    for (int a = 0; a < FRAGMENT_ARRAYS && !stored->fragment.borrowed; a++)
        if (view_array(stored, a).data) {
            stored->arrays |= 1U << a;
            total += view_array(stored, a).bytes;
        }
    return total;
}

static void free_arrays(stored_fragment *stored) {
    for (int a = 0; a < FRAGMENT_ARRAYS; a++)
        release(view_array(stored, a).address);
}

void spill_release_pages(stored_fragment *stored) {
    int64_t page = getpagesize();
    for (int a = 0; a < FRAGMENT_ARRAYS && !stored->fragment.borrowed; a++) {
        array_view view = view_array(stored, a);
        int64_t to_page = -(intptr_t)view.data & (page - 1), pages = (view.bytes - to_page) / page;
        if (view.data && pages > 0)
            madvise(view.data + to_page, (size_t)(pages * page), MADV_DONTNEED);
    }
}

void fragment_free(fragment *p) {
    if (p->borrowed)
        p->matrix = (csr){0};
    csr_free(&p->matrix);
    names_free(&p->names);
    release(&p->indices);
    release(&p->origin.path);
}

spill_buffer spill_create(int64_t budget, const char *folder) {
    const char *temporary = getenv("TMPDIR");
    if (!folder)
        folder = temporary && *temporary ? temporary : "/tmp";
    return (spill_buffer){
        .budget = budget, .folder = folder, .descriptor = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void spill_free(spill_buffer *p) {
    for (int64_t i = 0; i < p->count; i++)
        fragment_free(&p->fragments[i].fragment);
    free(p->fragments);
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

static bool transfer_arrays(const spill_buffer *p, stored_fragment *stored, bool writing,
                            parnmf_error *error) {
    range extent = {stored->extent.first, 0};
    for (int a = 0; a < FRAGMENT_ARRAYS; a++) {
        if (!(stored->arrays >> a & 1))
            continue;
        array_view view = view_array(stored, a);
        extent = (range){range_end(extent), view.bytes};
        char *array = writing ? view.data : allocate(extent.count, 1, error);
        memcpy(view.address, &array, sizeof array);
        if (!array || !transfer(p, writing, array, extent, error))
            return false;
    }
    return true;
}

/* Asked once, before the first entries are written. */
static bool check_disk_space(spill_buffer *p, parnmf_error *error) {
    struct statvfs disk;
    double needed = (double)p->expected_bytes;
    p->expected_bytes = 0;
    if (needed == 0 || statvfs(p->folder, &disk) != 0)
        return true;
    double room = (double)disk.f_bavail * (double)disk.f_frsize;
    return needed <= room ||
           fail(error, PARNMF_IO_ERROR,
                "the input is too large for the memory, and its temporary copy would take %.3g GB "
                "in %s, which has %.3g GB free",
                needed / 1e9, p->folder, room / 1e9);
}

/* Entries that are sound as the input has them stay there, and only their offsets are written. */
static bool spill(spill_buffer *p, stored_fragment *stored, parnmf_error *error) {
    fragment *f = &stored->fragment;
    if (f->origin.path && f->clean) {
        csr entries = f->matrix;
        f->matrix = (csr){entries.rows, entries.cols, entries.offsets};
        entries.offsets = NULL;
        csr_free(&entries);
    } else {
        release(&f->origin.path);
        if (!check_disk_space(p, error))
            return false;
    }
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

bool spill_add(spill_buffer *p, stored_fragment *stored, parnmf_error *error) {
    stored->entries = stored->fragment.matrix.offsets ? csr_entries(&stored->fragment.matrix) : 0;
    stored->extent.count = measure(stored);
    pthread_mutex_lock(&p->lock);
    p->name_bytes += stored->fragment.names.bytes + 8 * stored->fragment.names.count;
    names_measure(&stored->fragment.names, 0, stored->fragment.names.count, &p->name_lengths);
    bool fits = stored->extent.count <= p->budget - p->held;
    bool added = reserve(&p->fragments, &p->capacity, p->count + 1, sizeof *stored, error) &&
                 (fits || spill(p, stored, error));
    if (added) {
        p->held += fits ? stored->extent.count : 0;
        p->fragments[p->count++] = *stored;
    } else {
        fragment_free(&stored->fragment);
    }
    pthread_mutex_unlock(&p->lock);
    return added;
}

bool spill_fetch(const spill_buffer *p, stored_fragment *stored, parnmf_error *error) {
    fragment *f = &stored->fragment;
    return !stored->on_disk || (transfer_arrays(p, stored, false, error) &&
                                (!f->origin.path || origin_read(&f->origin, &f->matrix, error)));
}

void spill_read_ahead(const spill_buffer *p, const stored_fragment *stored) {
    posix_fadvise(p->descriptor, stored->extent.first, stored->extent.count, POSIX_FADV_WILLNEED);
    if (stored->fragment.origin.path)
        origin_read_ahead(&stored->fragment.origin, stored->entries);
}

bool spill_put_back(spill_buffer *p, stored_fragment *stored, bool changed, parnmf_error *error) {
    if (changed)
        release(&stored->fragment.origin.path);
    if (stored->on_disk && changed)
        return spill(p, stored, error);
    if (stored->on_disk)
        free_arrays(stored);
    return true;
}

void spill_discard(spill_buffer *p, stored_fragment *stored) {
    if (stored->on_disk) /* gives the disk space back, on the file systems that can */
        fallocate(p->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, stored->extent.first,
                  stored->extent.count);
    else
        __atomic_fetch_sub(&p->held, stored->extent.count, __ATOMIC_RELAXED);
    fragment_free(&stored->fragment);
    *stored = (stored_fragment){0};
}

static bool is_major(const fragment *p, parnmf_factor axis) {
    return p->by_column == (axis == PARNMF_H);
}

void spill_shift(spill_buffer *p, int64_t first, parnmf_factor axis, int64_t shift) {
    for (int64_t i = first; i < p->count; i++) {
        stored_fragment *stored = &p->fragments[i];
        *(is_major(&stored->fragment, axis) ? &stored->fragment.first : &stored->fragment.shift) +=
            shift;
    }
}

static bool renumber_major(fragment *p, const int64_t *map, parnmf_error *error) {
    int64_t *indices = allocate(p->matrix.rows, sizeof *indices, error);
    if (!indices)
        return false;
    for (int64_t major = 0; major < p->matrix.rows; major++)
        indices[major] = map[major_index(p, major)];
    free(p->indices);
    p->indices = indices;
    p->first = 0;
    return true;
}

static void renumber_minor(stored_fragment *stored, const int64_t *map, int threads) {
    const csr matrix = stored->fragment.matrix;
    int64_t shift = stored->fragment.shift;
#pragma omp parallel for num_threads(threads) if (stored->entries > 1 << 15)
    for (int64_t i = 0; i < stored->entries; i++)
        if (matrix.columns32)
            matrix.columns32[i] = (int32_t)map[shift + matrix.columns32[i]];
        else
            matrix.columns64[i] = map[shift + matrix.columns64[i]];
    stored->fragment.shift = 0;
    stored->fragment.clean = false;
}

bool spill_renumber(spill_buffer *p, int64_t first, parnmf_factor axis, int64_t *const *maps,
                    const int64_t *map, int threads, parnmf_error *error) {
    for (int64_t i = first; i < p->count; i++) {
        stored_fragment *stored = &p->fragments[i];
        const int64_t *numbers = maps ? maps[stored->fragment.thread] : map;
        if (stored->entries == 0)
            continue;
        if (!spill_fetch(p, stored, error))
            return false;
        if (!is_major(&stored->fragment, axis))
            renumber_minor(stored, numbers, threads);
        else if (!renumber_major(&stored->fragment, numbers, error))
            return false;
        if (!spill_put_back(p, stored, true, error))
            return false;
    }
    return true;
}
