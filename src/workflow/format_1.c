#include "workflow/format_1.h"

#include "base/random.h"
#include "comm/collective.h"

#include <string.h>

/* A checkpoint of version 1 has all its small values in one array, /state/scalars. It begins with
 * the convergence state. Then come, for W and again for H: one number, five sums for each
 * component, and under the Frobenius loss the Gram matrix. */
enum { CONVERGENCE_SCALARS = 11, SUMS_PER_COMPONENT = 5 };

typedef struct {
    const char *name;
    int place;
} named_place;

static const named_place convergence_places[] = {
    {"iterations", 0}, {"momentum", 1}, {"momentum_ceiling", 2}, {"overshot", 3},
    {"window", 4},     {"revivals", 9}, {"converged", 10}};

/* After "W" or "H", in runs of k. */
static const named_place sum_places[] = {{"_extrapolated_sums", 0},
                                         {"_extrapolated_squares", 1},
                                         {"_sums", 2},
                                         {"_squares", 3},
                                         {"_gram", SUMS_PER_COMPONENT}};

typedef struct {
    state_archive archive;
    int64_t k, side_size;
    const double *scalars;
    dist_factor *factors[4]; /* W and H, then the extrapolated ones if there are any */
    int factor_count;
} old_state;

static const double *find_scalars(const old_state *state, const char *name) {
    for (int i = 0; i < LENGTH_OF(convergence_places); i++)
        if (strcmp(name, convergence_places[i].name) == 0)
            return state->scalars + convergence_places[i].place;
    const double *sums =
        state->scalars + CONVERGENCE_SCALARS + (name[0] == 'H' ? state->side_size : 0) + 1;
    for (int i = 0; i < LENGTH_OF(sum_places); i++)
        if (strcmp(name + 1, sum_places[i].name) == 0)
            return sums + sum_places[i].place * state->k;
    return NULL;
}

/* What version 1 did not have is zero. So "refine" is, and the fit goes on without a search. */
static void load_numbers(state_archive *archive, const char *name, double *numbers, int64_t count) {
    const double *stored = find_scalars((old_state *)archive, name);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = stored ? stored[i] : 0;
}

static void list_factor(state_archive *archive, const char *name, dist_factor *factor, int k) {
    old_state *state = (old_state *)archive;
    (void)name, (void)k;
    state->factors[state->factor_count++] = factor;
}

uint64_t format_1_read_state(const model_file *model, nmf_solver *solver, parnmf_error *error) {
    static const stored_factor forms[] = {{.name = "W"},
                                          {.name = "H", .transposed = true},
                                          {.name = "state/W_ahead"},
                                          {.name = "state/H_ahead"}};
    int64_t k = model->k;
    int64_t side_size = 1 + k * (SUMS_PER_COMPONENT + (model->loss == PARNMF_FROBENIUS ? k : 0));
    int64_t count = CONVERGENCE_SCALARS + 2 * side_size;
    SCOPED double *scalars =
        h5_read_whole(&model->file, "state/scalars", H5T_NATIVE_DOUBLE, count, error);
    old_state state = {
        .archive = {true, load_numbers, list_factor, error},
        .k = k,
        .side_size = side_size,
        .scalars = scalars,
        .factors = {solver_factor(solver, PARNMF_W), solver_factor(solver, PARNMF_H)},
        .factor_count = 2};
    if (!agree(model->file.comm, error) || !solver_archive(solver, &state.archive))
        return 0;
    uint64_t checksum = 0;
    for (int i = 0; i < state.factor_count; i++)
        factor_read(&model->file, forms[i], model->k, factor_length(state.factors[i]),
                    state.factors[i], &checksum, error);
    return mix_bits(checksum) + checksum_of(scalars, 0, count);
}
