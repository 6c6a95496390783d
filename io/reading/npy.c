#include "io/reading/npy.h"

#include "base/memory.h"

#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

enum {
    READ_BYTES = 1 << 18,
    MAX_DEFLATION = 1032 /* what deflate can do at best */
};

/* Version 1 has two bytes for the length of the dictionary, and later versions four. */
static int64_t dictionary_start(const char *prefix) {
    return prefix[6] == 1 ? 10 : 12;
}

int64_t npy_header_bytes(const char *prefix) {
    if (memcmp(prefix, "\x93NUMPY", 6) != 0 || prefix[6] < 1 || prefix[6] > 3)
        return 0;
    int64_t length = 0;
    for (int64_t at = dictionary_start(prefix) - 1; at >= 8; at--)
        length = length << 8 | (uint8_t)prefix[at];
    length += dictionary_start(prefix);
    return length >= NPY_PREFIX_BYTES && length <= NPY_MAX_HEADER_BYTES ? length : 0;
}

/* What follows `'key':` in the text of a Python dictionary, or "". */
static const char *value_of(const char *dictionary, const char *quoted_key) {
    const char *key = strstr(dictionary, quoted_key);
    const char *after = key ? key + strlen(quoted_key) : "";
    return after + strspn(after, ": ");
}

/* Such as '<f4', '|S3' or '<U3'. */
static bool parse_type(const char *text, npy_header *header) {
    if (text[0] != '\'' || !text[1] || !strchr("<>|=", text[1]) || !isalpha((uint8_t)text[2]))
        return false;
    char *end = NULL;
    long size = strtol(text + 3, &end, 10);
    header->kind = text[2];
    header->size = (size_t)size * (header->kind == 'U' ? 4 : 1);
    header->swapped = text[1] == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
    return *end == '\'' && size > 0 && size <= NPY_MAX_HEADER_BYTES;
}

/* Such as (), (3,) or (2L, 3L). */
static bool parse_shape(const char *text, npy_header *header) {
    if (*text++ != '(')
        return false;
    header->length = 1;
    for (header->dimensions = 0; isdigit((uint8_t)*text); header->dimensions++) {
        char *end = NULL;
        long long extent = strtoll(text, &end, 10);
        if (extent == INT64_MAX || __builtin_mul_overflow(header->length, extent, &header->length))
            return false;
        text = end + strspn(end, "L, ");
    }
    return *text == ')';
}

bool npy_parse_header(const char *text, int64_t bytes, npy_header *header) {
    if (bytes < NPY_PREFIX_BYTES || npy_header_bytes(text) != bytes)
        return false;
    const char *dictionary = text + dictionary_start(text);
    return parse_type(value_of(dictionary, "'descr'"), header) &&
           parse_shape(value_of(dictionary, "'shape'"), header) &&
           header->length <= INT64_MAX / (int64_t)header->size;
}

static bool refuse_damage(const npy_member *member, const char *cause, parnmf_error *error) {
    cause = cause ? cause : archive_error_string(member->archive);
    return fail(error, PARNMF_BAD_INPUT, "%s: cannot read %s.npy from this cut or damaged file: %s",
                member->path, member->name, cause ? cause : "it ends early");
}

/* Fetches the next block if the last is used up. libarchive verifies the checksum only when this
 * reaches the end of the member. */
static int find_unread(npy_member *member) {
    int status = ARCHIVE_OK;
    while (status == ARCHIVE_OK && member->unread_bytes == 0) {
        const void *block = NULL;
        status = archive_read_data_block(member->archive, &block, &member->unread_bytes,
                                         &(la_int64_t){0});
        member->unread = block;
    }
    return status;
}

/* Skips the bytes if `bytes` is NULL, as a rank does with the shares before its own. */
static bool read_bytes(npy_member *member, char *bytes, int64_t count, parnmf_error *error) {
    while (count > 0) {
        if (find_unread(member) != ARCHIVE_OK)
            return refuse_damage(member, NULL, error);
        size_t taken = (size_t)min64(count, (int64_t)member->unread_bytes);
        if (bytes)
            bytes = mempcpy(bytes, member->unread, taken);
        member->unread += taken;
        member->unread_bytes -= taken;
        count -= (int64_t)taken;
    }
    return true;
}

/* A declared length must be the one that the archive lists, and one that the file has room for. */
static bool read_header(npy_member *member, int64_t listed_bytes, parnmf_error *error) {
    SCOPED char *text = allocate_zeroed(NPY_MAX_HEADER_BYTES + 1, 1, error);
    if (!text || !read_bytes(member, text, NPY_PREFIX_BYTES, error))
        return false;
    int64_t bytes = npy_header_bytes(text);
    if (!read_bytes(member, text + NPY_PREFIX_BYTES, bytes - NPY_PREFIX_BYTES, error))
        return false;
    if (!npy_parse_header(text, bytes, &member->header))
        return refuse_damage(member, "its header is not that of a plain array", error);
    struct stat status;
    if (member->header.length * (int64_t)member->header.size != listed_bytes - bytes ||
        stat(member->path, &status) != 0 || listed_bytes / MAX_DEFLATION > status.st_size)
        return refuse_damage(member, "it is not as long as its header says", error);
    return true;
}

static bool is_called(struct archive_entry *entry, const char *name) {
    const char *path = archive_entry_pathname(entry);
    return path && strncmp(path, name, strlen(name)) == 0 &&
           strcmp(path + strlen(name), ".npy") == 0;
}

bool npy_open(const char *path, const char *name, npy_member *member, bool *found,
              parnmf_error *error) {
    *member = (npy_member){path, name, archive_read_new()};
    if (!member->archive)
        return fail(error, PARNMF_NO_MEMORY, "out of memory opening %s", path);
    archive_read_support_format_zip_seekable(member->archive);
    struct archive_entry *entry = NULL;
    int status = archive_read_open_filename(member->archive, path, READ_BYTES);
    while (status >= ARCHIVE_WARN && status != ARCHIVE_EOF && !(entry && is_called(entry, name)))
        status = archive_read_next_header(member->archive, &entry);
    if (status < ARCHIVE_WARN)
        return refuse_damage(member, NULL, error);
    if (found)
        *found = status != ARCHIVE_EOF;
    if (status == ARCHIVE_EOF)
        return found || fail(error, PARNMF_BAD_INPUT, "%s: it has no %s.npy", path, name);
    return read_header(member, archive_entry_size(entry), error);
}

void npy_close(npy_member *member) {
    archive_read_free(member->archive);
    member->archive = NULL;
}

static bool move_to(npy_member *member, int64_t element, parnmf_error *error) {
    if (element < member->next) {
        npy_close(member);
        if (!npy_open(member->path, member->name, member, NULL, error))
            return false;
    }
    return read_bytes(member, NULL, (element - member->next) * (int64_t)member->header.size, error);
}

static void swap_bytes(char *elements, int64_t count, size_t size) {
    for (; count > 0; count--, elements += size)
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            char byte = elements[low];
            elements[low] = elements[high];
            elements[high] = byte;
        }
}

bool npy_read(void *source, range part, void *elements, parnmf_error *error) {
    npy_member *member = source;
    size_t size = member->header.size;
    if (!move_to(member, part.first, error) ||
        !read_bytes(member, elements, part.count * (int64_t)size, error))
        return false;
    member->next = range_end(part);
    if (member->header.swapped)
        swap_bytes(elements, part.count, size);
    return member->next < member->header.length || find_unread(member) == ARCHIVE_EOF ||
           refuse_damage(member, NULL, error);
}

bool npy_open_numbers(const char *path, const char *name, npy_member *member, number_array *array,
                      parnmf_error *error) {
    if (failed(error) || !npy_open(path, name, member, NULL, error))
        return false;
    const npy_header *header = &member->header;
    *array = (number_array){name, header->length, .source = member, .read = npy_read};
    if (header->kind == 'c')
        return fail(error, PARNMF_BAD_INPUT, "%s: a complex matrix cannot be factorized", path);
    return (header->dimensions == 1 &&
            number_type_of((char)(header->kind == 'b' ? 'u' : header->kind), header->size,
                           &array->type)) ||
           fail(error, PARNMF_BAD_INPUT,
                "%s: %s.npy is not a vector of integers, or of floats of 32 or 64 bits", path,
                name);
}
