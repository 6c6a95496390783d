#include "io/formats/coordinates.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/numbers.h"

enum { BELOW_DIAGONAL = 1, ABOVE_DIAGONAL = 2 };

typedef struct {
    coordinate_header header;
    fragment_builder *builders;
    int64_t entries;
    int triangles;
} coordinate_scan;

static bool is_skipped(const char *first_word) {
    return *first_word == '\n' || *first_word == '%';
}

bool next_header_line(text_file *file, text_block *line, parnmf_error *error) {
    while (text_next_line(file, line, error))
        if (!is_skipped(skip_blanks(line->begin)))
            return true;
    return false;
}

static inline bool add_entry(fragment_builder *builder, const coordinate_header *header,
                             triplet entry, const text_block *block, const char *line,
                             parnmf_error *error) {
    if (!value_passes(builder->shard, entry.value))
        return fail_at(block, line, error, "row %lld, column %lld is %g: %s",
                       (long long)entry.row + 1, (long long)entry.column + 1, entry.value,
                       value_fault(entry.value));
    if (header->transposed)
        entry = (triplet){entry.column, entry.row, entry.value};
    return !value_is_kept(builder->shard, entry.value) ||
           (builder_add(builder, entry, error) &&
            (!header->mirror || entry.row == entry.column ||
             builder_add(builder, (triplet){entry.column, entry.row, header->mirror * entry.value},
                         error)));
}

bool add_coordinate(fragment_builder *builder, const coordinate_header *header, triplet entry,
                    const text_block *block, const char *line, parnmf_error *error) {
    return add_entry(builder, header, entry, block, line, error);
}

/* Returns the next line, or NULL if this one is no entry. */
static inline const char *scan_entry(const char *at, bool pattern, triplet *entry) {
    if (!(at = scan_index(at, &entry->row)) || !is_blank(*at) ||
        !(at = scan_index(skip_blanks(at + 1), &entry->column)))
        return NULL;
    entry->value = 1;
    if (!pattern &&
        (!is_blank(*at) || !(at = scan_number(skip_blanks(at + 1), '.', &entry->value))))
        return NULL;
    at = skip_blanks(at);
    return *at == '\n' ? at + 1 : NULL;
}

static bool refuse_line(const text_block *block, const char *line, bool pattern,
                        parnmf_error *error) {
    static const char *const parts[] = {"row", "column", "value"};
    const char *at = line;
    for (int part = 0; part < (pattern ? 2 : 3); part++) {
        triplet unused;
        if (*at == '\n')
            return fail_at(block, line, error, "the %s is missing%s", parts[part],
                           at + 1 == block->end ? "; the file may be cut short" : "");
        const char *end =
            part < 2 ? scan_index(at, &unused.row) : scan_number(at, '.', &unused.value);
        if (!end || !ends_word(*end))
            return fail_at(block, line, error, "the %s '%.*s' is not %s", parts[part],
                           quoted_length(at), at, part < 2 ? "an index" : "a number");
        at = skip_blanks(end);
    }
    return fail_at(block, line, error, "'%.*s' follows the entry", quoted_length(at), at);
}

static bool parse_block(const text_block *block, void *context, parnmf_error *error) {
    coordinate_scan *scan = context;
    const coordinate_header header = scan->header;
    fragment_builder *builder = &scan->builders[block->thread];
    int64_t entries = 0;
    int triangles = 0;
    for (const char *at = block->begin, *end = block->end; at < end;) {
        const char *line = skip_blanks(at);
        if (is_skipped(line)) {
            at = next_line(line);
            continue;
        }
        triplet entry;
        if (!(at = scan_entry(line, header.pattern, &entry)))
            return refuse_line(block, line, header.pattern, error);
        if ((uint64_t)--entry.row >= (uint64_t)header.rows ||
            (uint64_t)--entry.column >= (uint64_t)header.cols) {
            scan_entry(line, header.pattern, &entry);
            return fail_at(block, line, error,
                           "row %lld, column %lld is out of range for a matrix of %lld by %lld, "
                           "counting from 1",
                           (long long)entry.row, (long long)entry.column, (long long)header.rows,
                           (long long)header.cols);
        }
        if (!add_entry(builder, &header, entry, block, line, error))
            return false;
        entries++;
        if (header.mirror && entry.row != entry.column)
            triangles |= entry.row > entry.column ? BELOW_DIAGONAL : ABOVE_DIAGONAL;
    }
    __atomic_fetch_add(&scan->entries, entries, __ATOMIC_RELAXED);
    __atomic_fetch_or(&scan->triangles, triangles, __ATOMIC_RELAXED);
    return true;
}

bool check_entry_count(const char *path, int64_t stated, int64_t found, parnmf_error *error) {
    return found == stated ||
           fail(error, PARNMF_BAD_INPUT, "%s: the header states %lld entries, but %lld follow%s",
                path, (long long)stated, (long long)found,
                found < stated ? "; the file may be cut short" : "");
}

int64_t credible_entries(const text_file *file, const coordinate_header *header) {
    enum { SHORTEST_LINE = sizeof "1 1" };
    bool fits = file->stream.compressed || header->entries <= file->stream.size / SHORTEST_LINE;
    return fits ? header->entries : 0;
}

bool read_coordinates(shard *s, text_file *file, const coordinate_header *header,
                      parnmf_error *error) {
    SCOPED_BY(builders_free) fragment_builder *builders = builders_create(s, false, error);
    coordinate_scan scan = {*header, builders};
    if (!text_scan(file, s->comm, s->threads, parse_block, &scan, error))
        return false;
    int64_t entries = all_reduce_int64(s->comm, scan.entries, MPI_SUM);
    if (all_reduce_int64(s->comm, scan.triangles, MPI_BOR) == (BELOW_DIAGONAL | ABOVE_DIAGONAL))
        return fail(error, PARNMF_BAD_INPUT,
                    "%s: a symmetric file lists one triangle, but this has entries in both; if it "
                    "lists the whole matrix, its first line must say general",
                    file->stream.path);
    return check_entry_count(file->stream.path, header->entries, entries, error) &&
           builders_finish(builders, error);
}
