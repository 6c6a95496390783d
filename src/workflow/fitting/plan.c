/* The task `plan`: what a fit will need, before it is queued. It streams the input. */
#include "solver/solver.h"
#include "workflow/fitting/job_estimate.h"
#include "workflow/fitting/memory_check.h"
#include "workflow/matrix.h"
#include "workflow/text_defaults.h"

#include <math.h>

static const double HEADROOM = 1.25; /* over the predicted peak, in the request to Slurm */

static bool profile_input(parnmf_job *job, const parnmf_input *input, matrix_profile *x) {
    const settings *s = &job->settings;
    input_options reading = reading_for_fit(s);
    SCOPED_BY(matrix_description_free) matrix_description d = {0};
    if (!matrix_describe(job->comm, job->threads, input, &reading, buffer_bytes(s), &d,
                         &job->error))
        return false;
    say_notes(job, &d.stream.in.notes);
    if (d.statistics.negatives > 0 || d.statistics.entries == 0)
        return fail(&job->error, PARNMF_BAD_INPUT,
                    "the matrix has %s values, so it cannot be fitted",
                    d.statistics.entries ? "negative" : "no non-zero");
    *x = profile_of(&d);
    return solver_check_k(s->fit.k, s->fit.known, x->rows, x->cols, &job->error);
}

static json_t *sbatch_header(const settings *s, const job_estimate *needs) {
    return json_sprintf("#SBATCH --ntasks=%d\n"
                        "#SBATCH --cpus-per-task=%d\n"
                        "#SBATCH --threads-per-core=1\n"
                        "#SBATCH --mem-per-cpu=%.0fM\n"
                        "#SBATCH --requeue\n",
                        s->ranks, s->cpus_per_task,
                        ceil(HEADROOM * needs->peak_bytes / s->cpus_per_task / 0x1p20));
}

static json_t *in_words(const matrix_profile *x, const job_estimate *needs, int ranks) {
    return json_sprintf("matrix      %lld x %lld, %lld non-zeros\n"
                        "grid        %dx%d\n"
                        "memory      %s on each rank at its peak, %s in all\n"
                        "traffic     %s sent by each rank in an iteration\n"
                        "checkpoint  %s, and up to three are on the disk at once\n",
                        (long long)x->rows, (long long)x->cols, (long long)x->entries,
                        needs->grid.rows, needs->grid.cols, format_size(needs->peak_bytes).text,
                        format_size(ranks * needs->peak_bytes).text,
                        format_size(needs->bytes_sent_per_iteration).text,
                        format_size(needs->checkpoint_bytes).text);
}

/* The ranks are taken to share one node, and so `memory`. */
static void add_streaming(const matrix_profile *x, const parnmf_options *options, int ranks,
                          double held_bytes, json_t *result) {
    double least = estimate_streaming(x, options, ranks, 0).peak_bytes;
    double disk = (double)x->entries * (x->precision == PARNMF_DOUBLE ? 12 : 8);
    bool streams = options->memory > 0 && options->memory < ranks * held_bytes;
    const char *verdict = !streams ? ""
                          : options->memory < ranks * least
                              ? "verdict     too large even to stream\n"
                              : "verdict     it will stream X\n";
    json_t *summary = json_sprintf(
        "%sstreamed    at least %s on each rank, and up to %s of disk for a copy of X\n%s",
        json_string_value(json_object_get(result, "summary")), format_size(least).text,
        format_size(disk).text, verdict);
    json_object_update_new(result,
                           json_pack("{sb sI sI so}", "streams", streams, "streamed_bytes_per_rank",
                                     (json_int_t)least, "streamed_disk_bytes", (json_int_t)disk,
                                     "summary", summary));
}

static bool plan(parnmf_job *job, const parnmf_input *input) {
    const settings *s = &job->settings;
    if (s->ranks < 1 || s->ranks > MOST_RANKS)
        return fail(&job->error, PARNMF_BAD_ARGUMENT, "`ranks` must be from 1 to %d", MOST_RANKS);
    choose_loss(job, input);
    parnmf_options options = s->fit;
    options.threads = s->cpus_per_task;
    matrix_profile x = {0};
    if (!check_single_k(s, &job->error) || !solver_check_options(&options, s->ranks, &job->error) ||
        !profile_input(job, input, &x))
        return false;
    job_estimate needs = estimate_job(&x, &options, s->ranks);
    job->result =
        json_pack("{sI sI sI si si so sI sI sI so so}", "rows", (json_int_t)x.rows, "cols",
                  (json_int_t)x.cols, "nnz", (json_int_t)x.entries, "k", options.k, "ranks",
                  s->ranks, "grid", json_sprintf("%dx%d", needs.grid.rows, needs.grid.cols),
                  "peak_bytes_per_rank", (json_int_t)needs.peak_bytes, "bytes_sent_per_iteration",
                  (json_int_t)needs.bytes_sent_per_iteration, "checkpoint_bytes",
                  (json_int_t)needs.checkpoint_bytes, "summary", in_words(&x, &needs, s->ranks),
                  "sbatch", sbatch_header(s, &needs));
    options.refine = options.refine == PARNMF_REFINE_AUTO ? 0 : options.refine;
    if (job->result && can_stream(&options))
        add_streaming(&x, &options, s->ranks, estimate_job(&x, &options, s->ranks).peak_bytes,
                      job->result);
    return job_require(job, job->result);
}

parnmf_status parnmf_run_plan(parnmf_job *job, const parnmf_input *input, parnmf_error *error) {
    if (task_begin(job, input, "an input"))
        plan(job, input);
    return task_end(job, error);
}
