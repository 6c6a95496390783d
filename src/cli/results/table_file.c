#include "cli/results/table_file.h"

#include "base/memory.h"
#include "base/transfer.h"
#include "cli/outputs.h"
#include "comm/collective.h"

static bool check(const table_file *table, int code, parnmf_error *error) {
    if (code == MPI_SUCCESS)
        return true;
    char cause[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, cause, &length);
    return fail(error, PARNMF_IO_ERROR, "cannot write %s: %s", table->path, cause);
}

static bool no_memory(const table_file *table, parnmf_error *error) {
    return fail(error, PARNMF_NO_MEMORY, "out of memory for the text of %s", table->path);
}

bool table_open(session *s, const char *folder, const char *name, bool force, table_file *table) {
    table->path = format_text(&s->error, "%s/%s", folder, name);
    return agree(s->comm, &s->error) && claim_output(s, table->path, force, NULL, &table->out);
}

bool table_begin(session *s, table_file *table) {
    table->pieces = allocate_zeroed(s->threads, sizeof *table->pieces, &s->error);
    table->piece_count = table->pieces ? s->threads : 0;
    for (table_piece *p = table->pieces; p < table->pieces + table->piece_count; p++)
        if (!(p->stream = open_memstream(&p->text, &p->size)))
            no_memory(table, &s->error);
    if (!agree(s->comm, &s->error))
        return false;
    check(
        table,
        MPI_File_open(s->comm, table->out.temporary, MPI_MODE_WRONLY, MPI_INFO_NULL, &table->file),
        &s->error);
    return table->begun = agree(s->comm, &s->error);
}

static bool write_piece(const table_file *table, const table_piece *piece, int64_t offset,
                        parnmf_error *error) {
    int64_t size = (int64_t)piece->size, limit = transfer_limit(1);
    for (int64_t done = 0; done < size; done += limit) {
        int count = (int)min64(limit, size - done), written = 0;
        MPI_Status status;
        if (MPI_File_write_at(table->file, offset + done, piece->text + done, count, MPI_BYTE,
                              &status) == MPI_SUCCESS)
            MPI_Get_count(&status, MPI_BYTE, &written);
        if (written != count)
            return fail(error, PARNMF_IO_ERROR, "cannot write all of %s; is the disk full?",
                        table->path);
    }
    return true;
}

bool table_flush(session *s, table_file *table) {
    table_piece *end = table->pieces + table->piece_count;
    int64_t own = 0;
    for (table_piece *p = table->pieces; p < end; p++) {
        if (fflush(p->stream) != 0 || ferror(p->stream))
            no_memory(table, &s->error);
        own += (int64_t)p->size;
    }
    int64_t offset = table->size + sum_below(s->comm, own);
    table->size += all_reduce_int64(s->comm, own, MPI_SUM);
    for (table_piece *p = table->pieces; p < end && !failed(&s->error); p++) {
        write_piece(table, p, offset, &s->error);
        offset += (int64_t)p->size;
        rewind(p->stream);
    }
    return agree(s->comm, &s->error);
}

bool table_end(session *s, table_file *table) {
    if (!table_flush(s, table))
        return false;
    check(table, MPI_File_sync(table->file), &s->error);
    check(table, MPI_File_close(&table->file), &s->error);
    table->begun = false;
    return agree(s->comm, &s->error);
}

void table_close(table_file *table) {
    if (table->begun)
        MPI_File_close(&table->file);
    for (int p = 0; p < table->piece_count; p++) {
        if (table->pieces[p].stream)
            fclose(table->pieces[p].stream);
        free(table->pieces[p].text);
    }
    free(table->pieces);
    release_output(&table->out);
    free(table->path);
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
