#include "workflow/results/export.h"

#include "workflow/outputs.h"
#include "workflow/results/export_rows.h"
#include "workflow/results/topics.h"
#include "workflow/user_text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum {
    TOPICS,
    TERMS,
    DOCUMENTS,
    ALL_OF_W,
    ALL_OF_H,
    MARKERS,
    PREVALENCE,
    TABLE_COUNT
} table_kind;
static const char *const table_names[] = {"topics.tsv",    "terms.tsv", "documents.tsv",
                                          "W.tsv",         "H.tsv",     "marker_scores.tsv",
                                          "prevalence.tsv"};

/* A new folder is filled under a hidden name, and then renamed. In one that exists, the tables get
 * their names once all are written, and other files are left alone. */
typedef struct {
    parnmf_job *job;
    char *path;
    char *hidden; /* NULL if the folder existed */
    bool made_here;
    char *paths[TABLE_COUNT];
    job_output tables[TABLE_COUNT];
} table_folder;

static void close_tables(table_folder *folder) {
    for (int t = 0; t < TABLE_COUNT; t++) {
        release_output(&folder->tables[t]);
        release(&folder->paths[t]);
    }
}

static void folder_close(table_folder *folder) {
    close_tables(folder);
    folder->job->hidden_folder = NULL;
    if (folder->made_here)
        rmdir(folder->hidden);
    free(folder->hidden);
    free(folder->path);
}

/* A hidden folder that is there already is a killed job's, or its locks will say otherwise. */
static void make_hidden(table_folder *folder, parnmf_error *error) {
    folder->made_here = mkdir(folder->hidden, 0777) == 0 || errno == EEXIST;
    if (folder->made_here)
        folder->job->hidden_folder = folder->hidden;
    else
        record_failure(error, PARNMF_IO_ERROR, "cannot write %s: %s", folder->path,
                       strerror(errno));
}

static bool folder_open(parnmf_job *job, const char *path, table_folder *folder) {
    int length = (int)strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    folder->path = format_text(&job->error, "%.*s", length, path);
    SCOPED char *inside = format_text(&job->error, "%.*s/%s", length, path, table_names[DOCUMENTS]);
    if (!job_agree(job) || !check_writable(job, job->comm, inside))
        return false;
    struct stat status;
    bool exists = lstat(folder->path, &status) == 0;
    broadcast(job->comm, 0, &exists, 1, sizeof exists);
    if (!exists)
        folder->hidden = hidden_beside(folder->path, "partial", &job->error);
    if (job->rank == 0 && folder->hidden)
        make_hidden(folder, &job->error);
    if (job->rank == 0 && exists && (stat(folder->path, &status) != 0 || !S_ISDIR(status.st_mode)))
        record_failure(&job->error, PARNMF_IO_ERROR, "%s exists and is not a folder", path);
    for (int t = 0; t < TABLE_COUNT && job_agree(job); t++) {
        folder->paths[t] = format_text(&job->error, "%s/%s", exists ? folder->path : folder->hidden,
                                       table_names[t]);
        if (job_agree(job))
            claim_output(job, job->comm, folder->paths[t], job->settings.force || !exists, NULL,
                         &folder->tables[t]);
    }
    return !failed(&job->error);
}

/* A table of an earlier export that this one lacks would describe another model. */
static bool folder_commit(parnmf_job *job, table_folder *folder, const bool *wanted) {
    for (int t = 0; t < TABLE_COUNT && !failed(&job->error); t++)
        if (wanted[t])
            output_commit(&folder->tables[t].file, &job->error);
        else if (job->rank == 0)
            unlink(folder->paths[t]);
    close_tables(folder);
    if (folder->made_here && !failed(&job->error))
        rename_durably(folder->hidden, folder->path, &job->error);
    return job_agree(job);
}

static bool fill_table(parnmf_job *job, const exported_model *source, const json_t *topics,
                       table_kind kind, table_file *table) {
    switch (kind) {
    case TOPICS:
        return write_topic_lines(job, source->model, topics, table);
    case TERMS:
        return write_term_lines(job, source->model->attributes, topics, table);
    case DOCUMENTS:
        return write_document_lines(job, source, job->settings.document_topics, table);
    case MARKERS:
        return write_marker_lines(job, source->model, table);
    case PREVALENCE:
        return write_prevalence_lines(job, source, table);
    default:
        return write_factor_lines(job, source, kind == ALL_OF_W ? PARNMF_W : PARNMF_H, table);
    }
}

bool export_tables(parnmf_job *job, const exported_model *source, const char *path,
                   json_t *written) {
    SCOPED_BY(folder_close) table_folder folder = {job};
    const settings *s = &job->settings;
    if (!folder_open(job, path, &folder))
        return false;
    bool has_components = source->model->contents.kind != STORED_WEIGHTS;
    const bool wanted[TABLE_COUNT] = {has_components,
                                      has_components,
                                      true,
                                      s->factors,
                                      s->factors && has_components,
                                      source->model->contents.markers.scores != NULL,
                                      source->prevalence != NULL};
    json_auto_t *described =
        has_components ? describe_topics_alone(job, &source->normalized,
                                               (list_lengths){s->top ? s->top : 2 * DEFAULT_TOP})
                       : NULL;
    for (table_kind t = TOPICS; t < TABLE_COUNT && !failed(&job->error); t++) {
        SCOPED_BY(table_close) table_file table = {0};
        if (wanted[t] &&
            table_begin(job->comm, job->threads, &folder.tables[t].file, &table, &job->error) &&
            fill_table(job, source, json_object_get(described, "topics"), t, &table) &&
            table_end(&table, &job->error))
            json_array_append_new(written, json_text(table_names[t]));
    }
    return !failed(&job->error) && folder_commit(job, &folder, wanted);
}
