#include "workflow/checkpoint.h"

#include "base/random.h"
#include "comm/collective.h"
#include "workflow/format_1.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool checkpoints_open(const output *out, checkpoints *files, parnmf_error *error) {
    *files = (checkpoints){.out = out};
    files->paths[NEWEST] = format_text(error, "%s.checkpoint", out->target);
    files->paths[OLDER] = format_text(error, "%s.checkpoint.old", out->target);
    if (!agree(out->comm, error))
        return false;
    for (int g = 0; g < GENERATIONS && comm_rank(out->comm) == 0; g++)
        files->found[g] = access(files->paths[g], F_OK) == 0;
    broadcast(out->comm, 0, files->found, GENERATIONS, sizeof files->found[0]);
    return true;
}

/* The solver's state, as arrays under /state. W and H lie where a model has them, so that whatever
 * reads a model reads a checkpoint. */
typedef struct {
    state_archive archive;
    const h5_file *file;
    const nmf_solver *solver;
    uint64_t checksum;
} state_group;

enum { PATH_SIZE = 80 };

static void transfer_numbers(state_archive *archive, const char *name, double *numbers,
                             int64_t count) {
    state_group *group = (state_group *)archive;
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "state/%s", name);
    if (archive->loading) {
        SCOPED double *stored =
            h5_read_whole(group->file, path, H5T_NATIVE_DOUBLE, count, archive->error);
        if (agree(group->file->comm, archive->error))
            memcpy(numbers, stored, (size_t)count * sizeof *numbers);
    } else {
        h5_write_whole(group->file, path, H5T_NATIVE_DOUBLE, count, H5_VECTOR, numbers,
                       archive->error);
    }
    group->checksum = mix_bits(group->checksum) + checksum_of(numbers, 0, count);
}

static void transfer_factor(state_archive *archive, const char *name, dist_factor *factor, int k) {
    state_group *group = (state_group *)archive;
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "state/%s", name);
    stored_factor form = {.name = path, .precision = solver_precision(group->solver)};
    if (archive->loading)
        factor_read(group->file, form, sink_in_factor(k, factor), &group->checksum, archive->error);
    else
        factor_write(group->file, form, source_in_factor(group->file->comm, k, factor),
                     &group->checksum, archive->error);
}

/* Returns the checksum of the state. */
static uint64_t transfer_state(const h5_file *file, nmf_solver *solver, bool loading,
                               parnmf_error *error) {
    state_group group = {.archive = {loading, transfer_numbers, transfer_factor, error},
                         .file = file,
                         .solver = solver};
    solver_archive(solver, &group.archive);
    return group.checksum;
}

/* HDF5 checks the headers and attributes; this covers the arrays that a resumed fit depends on. */
static json_t *seal(uint64_t checksum, const parnmf_progress *history, int count) {
    for (int i = 0; i < count; i++) {
        const parnmf_progress *step = &history[i];
        double record[] = {step->iteration, step->seconds, step->loss, step->relative_error};
        checksum = mix_bits(checksum) + checksum_of(record, 0, LENGTH_OF(record));
    }
    return json_fingerprint(checksum);
}

static bool write_state(const h5_file *file, nmf_solver *solver, const parnmf_options *options,
                        const dataset *data, json_t *attributes, parnmf_error *error) {
    uint64_t checksum = transfer_state(file, solver, false, error);
    dataset named = *data;
    named.has_row_names &= factor_length(solver_factor(solver, PARNMF_W)) > 0;
    model_contents contents = {
        .kind = STORED_CHECKPOINT,
        .k = options->k,
        .loss = options->loss,
        .precision = solver_precision(solver),
        .w = source_in_factor(file->comm, options->k, solver_factor(solver, PARNMF_W)),
        .h = source_in_factor(file->comm, options->k, solver_factor(solver, PARNMF_H)),
        .data = &named,
        .checksum = &checksum};
    contents.history = solver_history(solver, &contents.history_count);
    model_write(file, &contents, attributes, error);
    json_t *sum = seal(checksum, contents.history, contents.history_count);
    return h5_write_attributes(file, "/", json_pack("{so}", "checksum", sum), error);
}

/* A kill between the two renames leaves the last checkpoint under the older one's name. */
static void rotate(const checkpoints *files, parnmf_error *error) {
    if (files->newest_is_good)
        rename(files->paths[NEWEST], files->paths[OLDER]); /* it may have been moved away */
    rename_durably(files->out->temporary, files->paths[NEWEST], error);
}

bool checkpoints_save(checkpoints *files, nmf_solver *solver, const parnmf_options *options,
                      const dataset *data, json_t *attributes, parnmf_error *error) {
    MPI_Comm comm = files->out->comm;
    SCOPED_BY(h5_close) h5_file file = {0};
    if (!h5_create(comm, files->out->temporary, files->paths[NEWEST], &file, error))
        return false;
    file.fixed_strings = true;
    if (!write_state(&file, solver, options, data, attributes, error) || !h5_finish(&file, error))
        return false;
    if (comm_rank(comm) == 0)
        rotate(files, error);
    files->newest_is_good = true;
    return agree(comm, error);
}

/* Returns the checksum of all but the history. */
static uint64_t read_state(const model_file *model, nmf_solver *solver, parnmf_error *error) {
    if (json_integer_value(json_object_get(model->attributes, "format_version")) == 1)
        return format_1_read_state(model, solver, error);
    uint64_t checksum = transfer_state(&model->file, solver, true, error);
    const stored_factor forms[] = {{.name = "W"}, {.name = "H", .transposed = true}};
    for (parnmf_factor which = PARNMF_W; which <= PARNMF_H; which++) {
        dist_factor *factor = solver_factor(solver, which);
        factor_read(&model->file, forms[which], sink_in_factor(model->k, factor), &checksum, error);
    }
    return checksum;
}

bool checkpoints_restore(checkpoints *files, int generation, nmf_solver *solver,
                         parnmf_error *error) {
    MPI_Comm comm = files->out->comm;
    const char *path = files->paths[generation];
    SCOPED_BY(model_close) model_file model = {0};
    if (!model_open(comm, path, &model, error))
        return false;
    uint64_t checksum = read_state(&model, solver, error);
    int count = 0;
    SCOPED parnmf_progress *history = model_read_history(&model, &count, error);
    json_auto_t *found = history ? seal(checksum, history, count) : NULL;
    if (!json_equal(found, json_object_get(model.attributes, "checksum")))
        record_failure(error, PARNMF_BAD_INPUT, "%s: its checksum does not match its contents",
                       path);
    if (!agree(comm, error) || !solver_resume(solver, history, count, error))
        return false;
    files->newest_is_good = generation == NEWEST;
    return true;
}

void checkpoints_remove(const checkpoints *files) {
    for (int g = OLDER; g >= NEWEST && comm_rank(files->out->comm) == 0; g--)
        unlink(files->paths[g]);
}

void checkpoints_close(checkpoints *files) {
    for (int g = 0; g < GENERATIONS; g++)
        release(&files->paths[g]);
}
