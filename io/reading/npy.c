#include "io/reading/npy.h"

#include "base/memory.h"
#include "io/shared_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_BYTES = 1 << 18,
    MAX_DEFLATION = 1032 /* what deflate can do at best */
};

static int64_t little_endian(const char *bytes, int64_t count) {
    int64_t number = 0;
    while (count > 0)
        number = number << 8 | (uint8_t)bytes[--count];
    return number;
}

/* Version 1 has two bytes for the length of the dictionary, and later versions four. */
static int64_t dictionary_start(const char *prefix) {
    return prefix[6] == 1 ? 10 : 12;
}

/* The bytes of the whole header, from its first NPY_PREFIX_BYTES; 0 if this is no .npy file. */
static int64_t npy_header_bytes(const char *prefix) {
    if (memcmp(prefix, "\x93NUMPY", 6) != 0 || prefix[6] < 1 || prefix[6] > 3)
        return 0;
    int64_t length =
        dictionary_start(prefix) + little_endian(prefix + 8, dictionary_start(prefix) - 8);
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

/* libarchive has just read the member's header, so that ends at its position. Unless the member is
 * compressed, or its checksum follows it, this opens the file there. */
static void open_directly(npy_member *member, struct archive_entry *entry) {
    enum { FLAGS = 6, METHOD = 8, CRC = 14, NAME_BYTES = 26, EXTRA_BYTES = 28, NAME = 30 };
    char bytes[128];
    int64_t end = archive_filter_bytes(member->archive, 0), count = min64(end, sizeof bytes);
    int descriptor = open(member->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    bool whole = archive_entry_size(entry) <= lseek(descriptor, 0, SEEK_END) - end;
    const char *header = whole && read_at(descriptor, end - count, bytes, (size_t)count)
                             ? memmem(bytes, (size_t)count, "PK\3\4", 4)
                             : NULL;
    int64_t length = header ? bytes + count - header : 0;
    if (length > NAME && little_endian(header + FLAGS, 2) == 0 &&
        little_endian(header + METHOD, 2) == 0 &&
        length ==
            NAME + little_endian(header + NAME_BYTES, 2) + little_endian(header + EXTRA_BYTES, 2)) {
        member->offset = end;
        member->descriptor = descriptor;
        member->stated_crc = (uint32_t)little_endian(header + CRC, 4);
    } else {
        close(descriptor);
    }
}

static bool read_directly(npy_member *member, char *bytes, int64_t count, parnmf_error *error) {
    SCOPED char *skipped = bytes || count <= 0 ? NULL : allocate(READ_BYTES, 1, error);
    for (int64_t done = 0; done < count && !failed(error); done += READ_BYTES) {
        int64_t taken = min64(READ_BYTES, count - done);
        char *to = bytes ? bytes + done : skipped;
        if (!read_at(member->descriptor, member->offset, to, (size_t)taken))
            return fail(error, PARNMF_IO_ERROR, "%s: %s", member->path, strerror(errno));
        member->crc = libdeflate_crc32(member->crc, to, (size_t)taken);
        member->offset += taken;
    }
    return !failed(error);
}

/* At the member's end. */
static bool check_crc(npy_member *member, parnmf_error *error) {
    if (member->offset)
        return member->crc == member->stated_crc ||
               refuse_damage(member, "its CRC is wrong", error);
    return find_unread(member) == ARCHIVE_EOF || refuse_damage(member, NULL, error);
}

/* Skips the bytes if `bytes` is NULL, as a rank does with the shares before its own. */
static bool read_bytes(npy_member *member, char *bytes, int64_t count, parnmf_error *error) {
    if (member->offset)
        return read_directly(member, bytes, count, error);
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
    open_directly(member, entry);
    return read_header(member, archive_entry_size(entry), error);
}

void npy_close(npy_member *member) {
    archive_read_free(member->archive);
    member->archive = NULL;
    if (member->offset)
        close(member->descriptor);
    member->offset = 0;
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
    return member->next < member->header.length || check_crc(member, error);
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
