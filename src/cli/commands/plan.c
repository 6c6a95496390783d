/* parnmf plan: what a fit will need, before it is queued. It streams the input. */
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/fitting/fitting_input.h"
#include "cli/fitting/fitting_options.h"
#include "cli/fitting/job_estimate.h"
#include "cli/reading_options.h"
#include "comm/collective.h"
#include "io/describe.h"
#include "solver/solver.h"

#include <inttypes.h>
#include <math.h>

static const double HEADROOM = 1.25; /* over the predicted peak, in the request to Slurm */

typedef struct {
    parnmf_options fitting; /* its threads are the planned job's */
    input_options input;
    double buffer;
    int ranks;
} plan_settings;

#define FIELD(name) offsetof(plan_settings, name)
static const option_row job_options[] = {
    {"ranks", OPTION_POSITIVE, FIELD(ranks), "P", "the ranks of the planned job", .required = true},
    {"cpus-per-task", OPTION_POSITIVE, FIELD(fitting.threads), "N",
     "the cores of each of those ranks (default: 1)"},
    {"svd-bound", OPTION_FLAG, FIELD(fitting.svd_bound),
     .help = "the job also finds the SVD bound"},
    {0}};

static void set_defaults(void *given) {
    plan_settings *settings = given;
    settings->fitting = parnmf_default_options();
    settings->fitting.threads = 1;
}

static bool profile_input(session *s, const plan_settings *settings, matrix_profile *x) {
    input_options reading = reading_for_loss(&settings->input, settings->fitting.loss);
    SCOPED_BY(matrix_description_free) matrix_description d = {0};
    if (!matrix_describe(s->comm, s->threads,
                         &(parnmf_input){s->operand_count, (const char *const *)s->operands},
                         &reading, buffer_bytes(settings->buffer), &d, &s->error))
        return false;
    say_notes(s, &d.stream.in.notes);
    if (d.statistics.negatives > 0 || d.statistics.entries == 0)
        return fail(&s->error, PARNMF_BAD_INPUT, "the matrix has %s values, so it cannot be fitted",
                    d.statistics.entries ? "negative" : "no non-zero");
    *x = profile_of(&d);
    return solver_check_k(settings->fitting.k, x->rows, x->cols, &s->error);
}

static char *sbatch_header(const plan_settings *settings, const job_estimate *job,
                           parnmf_error *error) {
    int threads = settings->fitting.threads;
    return format_text(error,
                       "#SBATCH --ntasks=%d\n"
                       "#SBATCH --cpus-per-task=%d\n"
                       "#SBATCH --mem-per-cpu=%.0fM\n"
                       "#SBATCH --requeue\n",
                       settings->ranks, threads,
                       ceil(HEADROOM * job->peak_bytes / threads / 0x1p20));
}

static void print_table(const session *s, const matrix_profile *x, const job_estimate *job,
                        const char *header) {
    int ranks = job->grid.rows * job->grid.cols;
    print_result(s, "matrix      %" PRId64 " x %" PRId64 ", %" PRId64 " non-zeros\n", x->rows,
                 x->cols, x->entries);
    print_result(s, "grid        %dx%d\n", job->grid.rows, job->grid.cols);
    print_result(s, "memory      %s on each rank at its peak, %s in all\n",
                 format_size(job->peak_bytes).text, format_size(ranks * job->peak_bytes).text);
    print_result(s, "traffic     %s sent by each rank in an iteration\n",
                 format_size(job->bytes_sent_per_iteration).text);
    print_result(s, "checkpoint  %s, and up to three are on the disk at once\n\n%s",
                 format_size(job->checkpoint_bytes).text, header);
}

static json_t *plan_json(const matrix_profile *x, const job_estimate *job, int k,
                         const char *header) {
    return json_pack("{sI sI sI si si so sI sI sI ss}", "rows", (json_int_t)x->rows, "cols",
                     (json_int_t)x->cols, "nnz", (json_int_t)x->entries, "k", k, "ranks",
                     job->grid.rows * job->grid.cols, "grid",
                     json_sprintf("%dx%d", job->grid.rows, job->grid.cols), "peak_bytes_per_rank",
                     (json_int_t)job->peak_bytes, "bytes_sent_per_iteration",
                     (json_int_t)job->bytes_sent_per_iteration, "checkpoint_bytes",
                     (json_int_t)job->checkpoint_bytes, "sbatch", header);
}

static bool run_plan(session *s, const void *given) {
    const plan_settings *settings = given;
    if (settings->ranks > MOST_RANKS)
        return fail(&s->error, PARNMF_BAD_ARGUMENT, "--ranks must be from 1 to %d", MOST_RANKS);
    matrix_profile x = {0};
    if (!solver_check_options(&settings->fitting, settings->ranks, &s->error) ||
        !profile_input(s, settings, &x))
        return false;
    job_estimate job = estimate_job(&x, &settings->fitting, settings->ranks);
    SCOPED char *header = sbatch_header(settings, &job, &s->error);
    if (!agree(s->comm, &s->error))
        return false;
    print_table(s, &x, &job, header);
    print_json(s, plan_json(&x, &job, settings->fitting.k, header));
    return true;
}

const command plan_command = {
    .name = "plan",
    .usage = "INPUT... -k K --ranks P",
    .summary = "Predict a fit's grid, memory, traffic and checkpoint size.",
    .min_operands = 1,
    .groups = (const option_group[]){{"Required", k_option, FIELD(fitting)},
                                     {"Job", job_options},
                                     {"Fitting", fitting_options, FIELD(fitting)},
                                     READING_GROUPS(FIELD(input)),
                                     {"Streaming", buffer_option, FIELD(buffer)},
                                     {0}},
    .settings_size = sizeof(plan_settings),
    .set_defaults = set_defaults,
    .run = run_plan,
};
