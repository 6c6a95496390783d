#include "io/table_file.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/c_locale.h"

static void no_memory(const char *path, parnmf_error *error) {
    record_failure(error, PARNMF_NO_MEMORY, "out of memory for the text of %s", path);
}

bool table_begin(MPI_Comm comm, int threads, const output *out, table_file *table,
                 parnmf_error *error) {
    *table = (table_file){.pieces = allocate_zeroed(threads, sizeof *table->pieces, error)};
    table->piece_count = table->pieces ? threads : 0;
    for (table_piece *p = table->pieces; p < table->pieces + table->piece_count; p++)
        if (!(p->stream = open_memstream(&p->text, &p->size)))
            no_memory(out->path, error);
    return shared_create(comm, out->temporary, out->path, &table->file, error);
}

bool table_flush(table_file *table, parnmf_error *error) {
    MPI_Comm comm = table->file.comm;
    table_piece *end = table->pieces + table->piece_count;
    int64_t own = 0;
    for (table_piece *p = table->pieces; p < end; p++) {
        if (fflush(p->stream) != 0 || ferror(p->stream))
            no_memory(table->file.path, error);
        own += (int64_t)p->size;
    }
    int64_t offset = table->size + sum_below(comm, own);
    table->size += all_reduce_int64(comm, own, MPI_SUM);
    for (table_piece *p = table->pieces; p < end; p++) {
        shared_write(&table->file, offset, p->text, p->size, error);
        offset += (int64_t)p->size;
        rewind(p->stream);
    }
    return agree(comm, error);
}

bool table_end(table_file *table, parnmf_error *error) {
    return table_flush(table, error) && shared_finish(&table->file, true, error);
}

void table_close(table_file *table) {
    shared_close(&table->file);
    for (int p = 0; p < table->piece_count; p++) {
        if (table->pieces[p].stream)
            fclose(table->pieces[p].stream);
        free(table->pieces[p].text);
    }
    free(table->pieces);
    *table = (table_file){0};
}

/* A full factor has billions of numbers, and printf takes ten times as long as this. */
void write_number_cell(FILE *out, double value, int digits) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    putc_unlocked('\t', out);
    if (value == 0) {
        putc_unlocked('0', out);
        return;
    }
    if (digits > 9 || value < 1e-10 || value > 1e9) {
        SCOPED_BY(restore_locale) locale_t callers = use_c_locale();
        fprintf(out, "%.*g", digits, value);
        return;
    }
    int decimals = 0;
    while (value * powers[decimals] < powers[digits - 1])
        decimals++;
    uint32_t rest = (uint32_t)__builtin_llrint(value * powers[decimals]);
    for (; decimals > 0 && rest % 10 == 0; decimals--)
        rest /= 10;
    char text[32], *end = text + sizeof text, *first = end;
    for (int place = 0; rest > 0 || place <= decimals; place++, rest /= 10) {
        if (place == decimals && place > 0)
            *--first = '.';
        *--first = (char)('0' + rest % 10);
    }
    fwrite_unlocked(first, 1, (size_t)(end - first), out);
}
