#include "cli/results/export.h"

#include "cli/outputs.h"
#include "cli/results/export_rows.h"
#include "cli/results/topic_json.h"
#include "cli/sources.h"
#include "cli/user_text.h"
#include "comm/collective.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum { TOPICS, TERMS, DOCUMENTS, ALL_OF_W, ALL_OF_H, TABLE_COUNT } table_kind;
static const char *const table_names[] = {"topics.tsv", "terms.tsv", "documents.tsv", "W.tsv",
                                          "H.tsv"};

/* A new folder is filled under a hidden name, and then renamed. In one that exists, the tables get
 * their names once all are written, and other files are left alone. */
typedef struct {
    char *path;
    char *hidden; /* NULL if the folder existed */
    bool made_here;
    char *paths[TABLE_COUNT];
    output tables[TABLE_COUNT];
} table_folder;

static void close_tables(table_folder *folder) {
    for (int t = 0; t < TABLE_COUNT; t++) {
        release_output(&folder->tables[t]);
        release(&folder->paths[t]);
    }
}

static void folder_close(table_folder *folder) {
    close_tables(folder);
    remove_folder_on_signal(NULL);
    if (folder->made_here)
        rmdir(folder->hidden);
    free(folder->hidden);
    free(folder->path);
}

/* A hidden folder that is there already is a killed job's, or its locks will say otherwise. */
static void make_hidden(table_folder *folder, parnmf_error *error) {
    folder->made_here = mkdir(folder->hidden, 0777) == 0 || errno == EEXIST;
    if (folder->made_here)
        remove_folder_on_signal(folder->hidden);
    else
        record_failure(error, PARNMF_IO_ERROR, "cannot write %s: %s", folder->path,
                       strerror(errno));
}

static bool folder_open(session *s, const char *path, table_folder *folder) {
    int length = (int)strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    folder->path = format_text(&s->error, "%.*s", length, path);
    SCOPED char *inside = format_text(&s->error, "%.*s/%s", length, path, table_names[DOCUMENTS]);
    if (!agree(s->comm, &s->error) || !protect_sources(s, inside))
        return false;
    struct stat status;
    bool exists = lstat(folder->path, &status) == 0;
    broadcast(s->comm, 0, &exists, 1, sizeof exists);
    if (!exists)
        folder->hidden = hidden_beside(folder->path, "partial", &s->error);
    if (s->rank == 0 && folder->hidden)
        make_hidden(folder, &s->error);
    if (s->rank == 0 && exists && (stat(folder->path, &status) != 0 || !S_ISDIR(status.st_mode)))
        record_failure(&s->error, PARNMF_IO_ERROR, "%s exists and is not a folder", path);
    for (int t = 0; t < TABLE_COUNT && agree(s->comm, &s->error); t++) {
        folder->paths[t] =
            format_text(&s->error, "%s/%s", exists ? folder->path : folder->hidden, table_names[t]);
        if (agree(s->comm, &s->error))
            claim_output(s, folder->paths[t], s->force || !exists, NULL, &folder->tables[t]);
    }
    return !failed(&s->error);
}

/* A table of an earlier export that this one lacks would describe another model. */
static bool folder_commit(session *s, table_folder *folder, const bool *wanted) {
    for (int t = 0; t < TABLE_COUNT && !failed(&s->error); t++)
        if (wanted[t])
            output_commit(&folder->tables[t], &s->error);
        else if (s->rank == 0)
            unlink(folder->tables[t].path);
    close_tables(folder);
    if (folder->made_here && !failed(&s->error))
        rename_durably(folder->hidden, folder->path, &s->error);
    return agree(s->comm, &s->error);
}

static bool fill_table(session *s, const scanned_model *model, const export_settings *settings,
                       const json_t *topics, table_kind kind, table_file *table) {
    switch (kind) {
    case TOPICS:
        return write_topic_lines(s, topics, table);
    case TERMS:
        return write_term_lines(s, topics, table);
    case DOCUMENTS:
        return write_document_lines(s, model, settings->document_topics, table);
    default:
        return write_factor_lines(s, model, kind == ALL_OF_W ? PARNMF_W : PARNMF_H, table);
    }
}

bool export_tables(session *s, const scanned_model *model, const export_settings *settings,
                   json_t *written) {
    SCOPED_BY(folder_close) table_folder folder = {0};
    if (!folder_open(s, settings->output, &folder))
        return false;
    bool has_components = model->file.kind != STORED_WEIGHTS;
    const bool wanted[TABLE_COUNT] = {has_components, has_components, true, settings->factors,
                                      settings->factors && has_components};
    json_auto_t *described =
        has_components ? describe_model_topics(s, model, (list_lengths){settings->top}, NULL)
                       : NULL;
    for (table_kind t = TOPICS; t < TABLE_COUNT && !failed(&s->error); t++) {
        SCOPED_BY(table_close) table_file table = {0};
        if (wanted[t] && table_begin(s->comm, s->threads, &folder.tables[t], &table, &s->error) &&
            fill_table(s, model, settings, json_object_get(described, "topics"), t, &table) &&
            table_end(&table, &s->error))
            json_array_append_new(written, json_text(table_names[t]));
    }
    return !failed(&s->error) && folder_commit(s, &folder, wanted);
}
