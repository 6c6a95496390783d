#include "workflow/checkpoint.h"

#include "base/random.h"
#include "comm/collective.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NAME_SIZE = 64 };

static const char scalars_name[] = "state/scalars";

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

/* W and H lie where a model has them, so that whatever reads a model reads a checkpoint. */
static stored_factor state_form(const solver_state *state, int index, parnmf_precision precision,
                                char name[NAME_SIZE]) {
    snprintf(name, NAME_SIZE, index > PARNMF_H ? "state/%s" : "%s", state->names[index]);
    return (stored_factor){name, index == PARNMF_H, precision};
}

/* HDF5 checks the headers and attributes; this covers the arrays that a resumed fit depends on. */
static json_t *seal(uint64_t factors, const solver_state *state, const parnmf_progress *history,
                    int count) {
    uint64_t sum = mix_bits(factors) + checksum_of(state->scalars, 0, state->scalar_count);
    for (int i = 0; i < count; i++) {
        const parnmf_progress *step = &history[i];
        double record[] = {step->iteration, step->seconds, step->loss, step->relative_error};
        sum = mix_bits(sum) + checksum_of(record, 0, LENGTH_OF(record));
    }
    return json_fingerprint(sum);
}

static bool write_state(const h5_file *file, nmf_solver *solver, const parnmf_options *options,
                        const dataset *data, json_t *attributes, parnmf_error *error) {
    solver_state state = solver_get_state(solver);
    uint64_t checksum = 0;
    model_contents contents = {
        STORED_CHECKPOINT,
        options->k,
        options->loss,
        options->precision,
        .w = source_in_factor(file->comm, options->k, state.factors[PARNMF_W]),
        .h = source_in_factor(file->comm, options->k, state.factors[PARNMF_H]),
        .data = data,
        .checksum = &checksum};
    contents.history = solver_history(solver, &contents.history_count);
    model_write(file, &contents, attributes, error);
    for (int i = PARNMF_H + 1; i < state.factor_count; i++) {
        char name[NAME_SIZE];
        factor_write(file, state_form(&state, i, options->precision, name),
                     source_in_factor(file->comm, options->k, state.factors[i]), &checksum, error);
    }
    h5_write_whole(file, scalars_name, H5T_NATIVE_DOUBLE, state.scalar_count, H5_VECTOR,
                   state.scalars, error);
    json_t *sum = seal(checksum, &state, contents.history, contents.history_count);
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

static bool read_state(const model_file *model, const solver_state *state, uint64_t *checksum,
                       parnmf_error *error) {
    const h5_file *file = &model->file;
    for (int i = 0; i < state->factor_count; i++) {
        char name[NAME_SIZE];
        factor_read(file, state_form(state, i, PARNMF_DOUBLE, name), model->k,
                    factor_length(state->factors[i]), state->factors[i], checksum, error);
    }
    SCOPED double *scalars =
        h5_read_whole(file, scalars_name, H5T_NATIVE_DOUBLE, state->scalar_count, error);
    if (scalars)
        memcpy(state->scalars, scalars, (size_t)state->scalar_count * sizeof *scalars);
    return !failed(error);
}

bool checkpoints_restore(checkpoints *files, int generation, nmf_solver *solver,
                         parnmf_error *error) {
    MPI_Comm comm = files->out->comm;
    const char *path = files->paths[generation];
    SCOPED_BY(model_close) model_file model = {0};
    if (!model_open(comm, path, &model, error))
        return false;
    solver_state state = solver_get_state(solver);
    uint64_t checksum = 0;
    int count = 0;
    read_state(&model, &state, &checksum, error);
    SCOPED parnmf_progress *history = model_read_history(&model, &count, error);
    json_auto_t *found = history ? seal(checksum, &state, history, count) : NULL;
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
