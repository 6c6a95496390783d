#include "solver/solver.h"

#include <math.h>
#include <stddef.h>

parnmf_options parnmf_default_options(void) {
    return (parnmf_options){.tol = 1e-4, .max_iter = 1000, .refine = PARNMF_REFINE_AUTO};
}

static bool check_choice(const char *name, unsigned choice, const char *const *names,
                         parnmf_error *error) {
    for (unsigned i = 0; names[i]; i++)
        if (i == choice)
            return true;
    return fail(error, PARNMF_BAD_ARGUMENT, "there is no %s numbered %u", name, choice);
}

static bool check_amount(const char *name, double amount, parnmf_error *error) {
    return (isfinite(amount) && amount >= 0) ||
           fail(error, PARNMF_BAD_ARGUMENT, "%s must be finite and 0 or more, not %g", name,
                amount);
}

static bool check_share(const char *name, double share, parnmf_error *error) {
    return (share >= 0 && share <= 1) ||
           fail(error, PARNMF_BAD_ARGUMENT, "`%s` must be from 0 to 1, not %g", name, share);
}

static bool check_solver_suits_loss(const parnmf_options *options, parnmf_error *error) {
    if (options->solver == PARNMF_SOLVER_NEWTON && !options->missing)
        return fail(error, PARNMF_BAD_ARGUMENT, "`solver=newton` needs `missing`");
    parnmf_solver unsuited = options->loss == PARNMF_KL ? PARNMF_SOLVER_HALS : PARNMF_SOLVER_AMU;
    return options->solver != unsuited ||
           fail(error, PARNMF_BAD_ARGUMENT, "the solver %s does not minimize the %s loss",
                solver_names[options->solver], loss_names[options->loss]);
}

/* All of these would take an unknown cell for a zero. */
static bool check_suits_missing(const parnmf_options *o, parnmf_error *error) {
    bool plain_solver = o->solver != PARNMF_SOLVER_AUTO && o->solver != PARNMF_SOLVER_NEWTON;
    const char *unsuited = plain_solver                   ? "a `solver` other than newton"
                           : o->init > PARNMF_INIT_RANDOM ? "an `init` other than random"
                           : o->refine > 0                ? "`refine`"
                           : o->known && o->known->seeded ? "`seed_words`"
                           : o->svd_bound                 ? "`svd_bound`"
                                                          : NULL;
    return !o->missing || !unsuited ||
           fail(error, PARNMF_BAD_ARGUMENT, "`missing` cannot go with %s", unsuited);
}

static bool check_grid(int rows, int cols, int ranks, parnmf_error *error) {
    return (rows == 0 && cols == 0) || (rows > 0 && (int64_t)rows * cols == ranks) ||
           fail(error, PARNMF_BAD_ARGUMENT, "a %dx%d grid does not match the %d rank%s running",
                rows, cols, ranks, ranks == 1 ? "" : "s");
}

static bool check_known(const parnmf_known *known, int k, parnmf_error *error) {
    if (known && (known->fixed < 0 || known->seeded < 0))
        return fail(error, PARNMF_BAD_ARGUMENT, "a count of known components is negative");
    long long count = known ? (long long)known->fixed + known->seeded : 0;
    return k < 1 || count <= k ||
           fail(error, PARNMF_BAD_ARGUMENT,
                "k counts the fixed and the seeded components too, so it must be %lld or more, "
                "not %d",
                count, k);
}

bool solver_check_options(const parnmf_options *options, int ranks, parnmf_error *error) {
    return check_choice("loss", (unsigned)options->loss, loss_names, error) &&
           check_choice("solver", options->solver, solver_names, error) &&
           check_choice("init", options->init, init_names, error) &&
           check_choice("precision", options->precision, precision_names, error) &&
           check_choice("missing", options->missing, missing_names, error) &&
           check_suits_missing(options, error) && check_amount("tol", options->tol, error) &&
           check_amount("max_iter", options->max_iter, error) &&
           check_amount("memory", options->memory, error) &&
           check_amount("threads", options->threads, error) &&
           check_amount("l1_w", options->l1_w, error) &&
           check_amount("l1_h", options->l1_h, error) &&
           check_amount("l2_w", options->l2_w, error) &&
           check_amount("l2_h", options->l2_h, error) &&
           check_amount("alpha_w", options->alpha_w, error) &&
           check_amount("alpha_h", options->alpha_h, error) &&
           check_share("l1_ratio", options->l1_ratio, error) &&
           check_solver_suits_loss(options, error) &&
           check_known(options->known, options->k, error) &&
           check_grid(options->grid_rows, options->grid_cols, ranks, error);
}
