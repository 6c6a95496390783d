#include "workflow/outputs.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

void protect_file(parnmf_job *job, const char *path) {
    if (path)
        names_append(&job->protected, path, strlen(path), &job->error);
}

void protect_input(parnmf_job *job, const parnmf_input *input, const input_options *options) {
    for (int i = 0; input && input->paths && i < input->path_count; i++)
        protect_file(job, input->paths[i]);
    for (int i = 0; i < options->prepare.stop_words.count; i++)
        protect_file(job, options->prepare.stop_words.sources[i]);
    protect_file(job, options->vocab);
    protect_file(job, options->row_names);
}

/* They are stored as they were typed, so they are sought from here and from beside the result. */
void protect_result(parnmf_job *job, const char *path, const json_t *inputs) {
    protect_file(job, path);
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *input = json_string_value(json_array_get(inputs, i));
        SCOPED char *beside = path && input ? path_beside(path, input, &job->error) : NULL;
        protect_file(job, input);
        protect_file(job, beside);
    }
}

bool check_writable(parnmf_job *job, MPI_Comm comm, const char *path) {
    for (int64_t i = 0; comm_rank(comm) == 0 && i < job->protected.count; i++)
        check_not_input(path, names_get(&job->protected, i), &job->error);
    return agree(comm, &job->error);
}

bool is_named_as(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

const char *foreign_extension(const char *path) {
    static const char *const extensions[] = {"h5ad", "csv", "tsv", "xlsx",
                                             "json", "npz", "mtx", "html"};
    for (int i = 0; i < LENGTH_OF(extensions); i++)
        if (is_named_as(path, extensions[i]))
            return extensions[i];
    return NULL;
}

static bool check_name(const char *path, const char *own, parnmf_error *error) {
    const char *extension = foreign_extension(path);
    const char *advice = "; 'parnmf export' makes tables or an .h5ad of a model";
    return !own || !extension || strcmp(extension, own) == 0 ||
           fail(error, PARNMF_BAD_ARGUMENT, "%s would not be a .%s file, so name it .%s%s", path,
                extension, own, strcmp(own, "h5") == 0 ? advice : "");
}

/* Puts `next` in the place of `previous`. NULL is a free place. */
static void replace_watched(parnmf_job *job, const output *previous, const output *next) {
    for (int i = 0; i < MOST_OUTPUTS; i++)
        if (job->outputs[i] == previous) {
            job->outputs[i] = next;
            return;
        }
}

bool claim_output(parnmf_job *job, MPI_Comm comm, const char *path, bool replace,
                  const char *extension, job_output *out) {
    if (!check_all_or_none(job, comm, path, "the path"))
        return false;
    if (!path)
        return true;
    out->job = job;
    if (!check_writable(job, comm, path) ||
        !output_open(comm, path, replace, &out->file, &job->error))
        return false;
    replace_watched(job, NULL, &out->file);
    const char *slash = strrchr(out->file.target, '/');
    out->folder = slash ? format_text(&job->error, "%.*s", (int)(slash + 1 - out->file.target),
                                      out->file.target)
                        : format_text(&job->error, ".");
    return agree(comm, &job->error) && check_name(path, extension, &job->error);
}

void release_output(job_output *out) {
    if (out->job)
        replace_watched(out->job, &out->file, NULL);
    output_close(&out->file);
    release(&out->folder);
}

bool parnmf_abandon(parnmf_job *job, bool at_any_cost) {
    if (!job)
        return true;
    if (job->has_unsaved_work && !at_any_cost)
        return false;
    for (int i = 0; i < MOST_OUTPUTS; i++) {
        const output *out = atomic_exchange(&job->outputs[i], NULL);
        if (out && out->locked) {
            unlink(out->temporary);
            unlink(out->lock_path);
        }
    }
    const char *folder = atomic_exchange(&job->hidden_folder, NULL);
    if (folder)
        rmdir(folder);
    return true;
}
