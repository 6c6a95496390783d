#include "io/hdf5/h5_chunks.h"

#include "io/hdf5/h5_driver.h"

#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <lzf.h>
#include <string.h>

enum {
    LZF_FILTER = 32000,
    BATCH_BYTES = 4 << 20,
    MAX_CHUNK_BYTES = 4 << 20, /* larger chunks are too few to share among threads */
    MIN_CHUNK_BYTES = 1 << 10
};

/* An HDF5 filter that only decompresses. h5py's third parameter is the size of a chunk. */
static size_t undo_lzf(unsigned flags, size_t count, const unsigned parameters[], size_t bytes,
                       size_t *buffer_size, void **buffer) {
    size_t size = count >= 3 && parameters[2] > 0 ? parameters[2] : *buffer_size;
    for (; (flags & H5Z_FLAG_REVERSE) && size > 0 && size <= UINT_MAX; size *= 2) {
        void *plain = H5allocate_memory(size, false);
        errno = 0;
        size_t got = plain ? lzf_decompress(*buffer, (unsigned)bytes, plain, (unsigned)size) : 0;
        if (got > 0) {
            H5free_memory(*buffer);
            *buffer = plain;
            *buffer_size = size;
            return got;
        }
        bool too_small = errno == E2BIG;
        H5free_memory(plain);
        if (!too_small)
            break;
    }
    return 0;
}

static const H5Z_class2_t lzf_filter = {.version = H5Z_CLASS_T_VERS,
                                        .id = LZF_FILTER,
                                        .decoder_present = true,
                                        .name = "lzf",
                                        .filter = undo_lzf};

/* An LZF filter that is there already may be the host's, which can also compress. */
bool h5_check_filters(const h5_array *array, parnmf_error *error) {
    H5_SCOPED hid_t layout = H5Dget_create_plist(array->id);
    for (int i = 0; i < H5Pget_nfilters(layout); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(layout, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0 && (filter != LZF_FILTER || H5Zregister(&lzf_filter) < 0))
            return fail(error, PARNMF_BAD_INPUT,
                        "%s: %s needs HDF5 filter %d (%s); set HDF5_PLUGIN_PATH to its plugin, or "
                        "save the file with gzip or LZF",
                        array->file->path, array->name, filter, name);
    }
    return true;
}

static H5Z_filter_t filter_at(hid_t layout, int position) {
    return H5Pget_filter2(layout, (unsigned)position, NULL, NULL, NULL, 0, NULL, NULL);
}

void h5_vector_start(h5_vector *vector, hid_t type, int threads) {
    vector->type = type;
    vector->threads = threads;
    H5_LOCK;
    H5_SCOPED hid_t layout = H5Dget_create_plist(vector->array.id);
    int filters = H5Pget_nfilters(layout);
    if (filters < 1 || H5Tequal(vector->array.type, type) <= 0)
        return;
    H5Z_filter_t codec = filter_at(layout, filters - 1);
    vector->shuffled = filter_at(layout, 0) == H5Z_FILTER_SHUFFLE;
    vector->lzf = codec == LZF_FILTER;
    size_t bytes = h5_chunk_bytes(&vector->array);
    if (filters == 1 + vector->shuffled && (vector->lzf || codec == H5Z_FILTER_DEFLATE) &&
        bytes >= MIN_CHUNK_BYTES && bytes <= MAX_CHUNK_BYTES)
        vector->chunk_length = vector->array.chunk_rows;
}

typedef struct {
    char *packed;
    hsize_t bytes;
    uint32_t skipped_filters; /* a bit for each; LZF skips a chunk that it cannot shrink */
} stored_chunk;

static bool fetch(const h5_vector *vector, int64_t first, stored_chunk *chunk,
                  parnmf_error *error) {
    H5_LOCK;
    hid_t id = vector->array.id;
    hsize_t offset = (hsize_t)first;
    if (H5Dget_chunk_storage_size(id, &offset, &chunk->bytes) < 0 ||
        chunk->bytes > 2 * (hsize_t)MAX_CHUNK_BYTES ||
        !(chunk->packed = allocate((int64_t)chunk->bytes, 1, error)))
        return false;
#if H5_VERSION_GE(2, 0, 0)
    size_t room = chunk->bytes;
    return H5Dread_chunk2(id, H5P_DEFAULT, &offset, &chunk->skipped_filters, chunk->packed,
                          &room) >= 0;
#else
    return H5Dread_chunk(id, H5P_DEFAULT, &offset, &chunk->skipped_filters, chunk->packed) >= 0;
#endif
}

static bool inflate_chunk(const h5_vector *vector, const stored_chunk *chunk, char *plain,
                          size_t bytes) {
    if (chunk->skipped_filters == 1U << vector->shuffled && chunk->bytes == bytes)
        return memcpy(plain, chunk->packed, bytes);
    if (chunk->skipped_filters || chunk->bytes == 0)
        return false;
    if (vector->lzf)
        return lzf_decompress(chunk->packed, (unsigned)chunk->bytes, plain, (unsigned)bytes) ==
               bytes;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool whole = inflater && libdeflate_zlib_decompress(inflater, chunk->packed, chunk->bytes,
                                                        plain, bytes, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return whole;
}

/* A shuffled chunk has every element's first byte, then every second byte, and so on. */
static inline void unshuffle(const char *restrict planes, size_t count, size_t size,
                             char *restrict elements) {
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < size; byte++)
            elements[i * size + byte] = planes[byte * count + i];
}

static bool decode(const h5_vector *vector, const stored_chunk *chunk, char *elements) {
    size_t count = (size_t)vector->chunk_length, size = vector->array.element_size;
    if (!vector->shuffled)
        return inflate_chunk(vector, chunk, elements, count * size);
    SCOPED char *planes = malloc(count * size);
    if (!planes || !inflate_chunk(vector, chunk, planes, count * size))
        return false;
    if (size == 4) /* with a constant size, the loop is vectorized */
        unshuffle(planes, count, 4, elements);
    else if (size == 8)
        unshuffle(planes, count, 8, elements);
    else
        unshuffle(planes, count, size, elements);
    return true;
}

/* Decodes the chunks from the one with element `at`. One thread fetches, and all inflate. */
static bool load_batch(h5_vector *vector, int64_t at, parnmf_error *error) {
    int64_t length = vector->chunk_length, bytes = length * (int64_t)vector->array.element_size;
    int64_t most = max64(BATCH_BYTES / bytes, min64(vector->threads, 8));
    int64_t first = at - at % length;
    int64_t count = min64(most, divide_up(vector->array.rows - first, length));
    if (!vector->batch)
        vector->batch =
            allocate(min64(most, divide_up(vector->array.rows, length)), (size_t)bytes, error);
    SCOPED stored_chunk *chunks = allocate_zeroed(count, sizeof *chunks, error);
    if (!vector->batch || !chunks)
        return false;
    bool fetched = true, whole = true;
    for (int64_t c = 0; c < count && fetched; c++)
        fetched = fetch(vector, first + c * length, &chunks[c], error);
#pragma omp parallel for num_threads(vector->threads) schedule(dynamic) reduction(&& : whole)      \
    if (count > 1)
    for (int64_t c = 0; c < count; c++) {
        whole = whole && fetched && decode(vector, &chunks[c], vector->batch + c * bytes);
        free(chunks[c].packed);
    }
    vector->held = (range){first, whole ? count * length : 0};
    return whole;
}

bool h5_vector_read(void *source, range part, void *elements, parnmf_error *error) {
    h5_vector *vector = source;
    size_t size = vector->array.element_size;
    char *out = elements;
    while (vector->chunk_length > 0 && part.count > 0) {
        bool held = part.first >= vector->held.first && part.first < range_end(vector->held);
        if (!held && !load_batch(vector, part.first, error)) {
            vector->chunk_length = 0; /* HDF5 will read it, or say what is wrong with it */
            break;
        }
        int64_t count = min64(part.count, range_end(vector->held) - part.first);
        out = mempcpy(out, vector->batch + (size_t)(part.first - vector->held.first) * size,
                      (size_t)count * size);
        part = (range){part.first + count, part.count - count};
    }
    return h5_read_rows(&vector->array, part, vector->type, out, error);
}

void h5_vector_close(h5_vector *vector) {
    h5_array_close(&vector->array);
    release(&vector->batch);
}
