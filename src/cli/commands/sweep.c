#include "base/clock.h"
#include "cli/commands.h"
#include "cli/fitting/fitting_input.h"
#include "cli/fitting/fitting_options.h"
#include "cli/fitting/memory_check.h"
#include "cli/outputs.h"
#include "cli/reading_options.h"
#include "cli/sweeping/sweep_run.h"
#include "comm/collective.h"
#include "io/stored/header.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum { MAX_RESTARTS = 1000 };

/* Reads a k and moves past it; 0 if there is none. */
static long read_k(const char **text) {
    char *end = NULL;
    long k = strtol(*text, &end, 10);
    *text = end;
    while (isspace((unsigned char)**text))
        ++*text;
    return k >= 1 && k <= PARNMF_MAX_K ? k : 0;
}

static bool skip(const char **text, char mark) {
    return **text == mark && ++*text;
}

static bool parse_k_set(const char *text, void *field) {
    k_set *ks = field;
    *ks = (k_set){0};
    do {
        long first = read_k(&text), last = first, step = 1;
        if (skip(&text, '-')) {
            last = read_k(&text);
            step = skip(&text, ':') ? read_k(&text) : 1;
        }
        if (first == 0 || last < first || step == 0)
            return false;
        for (long k = first; k <= last; k += step)
            ks->has[k] = true;
    } while (skip(&text, ','));
    return *text == '\0';
}

#define FIELD(name) offsetof(sweep_settings, name)

static const option_row sweep_options[] = {
    {"k", OPTION_CUSTOM, FIELD(extent.ks), "K,FROM-TO[:STEP],...", .letter = 'k', .required = true,
     .parse = parse_k_set,
     .help = "the numbers of parts, 1 to 4096, as 10,20,40 or 2-8 or 10-50:5"},
    {"output", OPTION_TEXT, FIELD(output), "SWEEP", .letter = 'o', .required = true,
     .help = "the file to write; finished fits are kept in SWEEP.fits"},
    {"restarts", OPTION_COUNT, FIELD(extent.restarts), "R",
     .help = "fits from random starts at each k (default: 10)"},
    {"trials", OPTION_COUNT, FIELD(extent.trials), "T",
     .help = "fits with data held out at each k (default: 3; 0 suggests no k)"},
    {"groups", OPTION_COUNT, FIELD(groups), "G",
     .help = "fits to run side by side (default: by the size of the matrix)"},
    {0}};

static const option_group groups[] = {{"Sweep", sweep_options},
                                      {"Fitting", fitting_options, FIELD(fitting)},
                                      {"Checkpoints", checkpoint_option, FIELD(checkpoint_every)},
                                      {"Deadline", time_limit_option, FIELD(time_limit)},
                                      READING_GROUPS(FIELD(input)),
                                      {0}};

static void set_defaults(void *given) {
    sweep_settings *settings = given;
    settings->extent.restarts = 10;
    settings->extent.trials = 3;
    settings->fitting = parnmf_default_options();
    settings->checkpoint_every = DEFAULT_CHECKPOINT_SECONDS;
}

static bool check_settings(sweep_run *run) {
    session *s = run->s;
    const sweep_extent *extent = &run->extent;
    if (extent->restarts < 1 || max64(extent->restarts, extent->trials) > MAX_RESTARTS)
        return fail(&s->error, PARNMF_BAD_ARGUMENT,
                    "--restarts must be from 1 to %d, and --trials from 0 to %d", MAX_RESTARTS,
                    MAX_RESTARTS);
    for (char **file = s->operands; file < s->operands + s->operand_count; file++)
        if (strspn(*file, "0123456789,") == strlen(*file) && access(*file, F_OK) != 0)
            record_failure(&s->error, PARNMF_BAD_ARGUMENT,
                           "there is no file '%s'; -k takes its list with commas and no spaces, as "
                           "-k 10,20,40",
                           *file);
    if (run->options.init != PARNMF_INIT_AUTO && run->options.init != PARNMF_INIT_RANDOM)
        warn(s, "--init %s starts all restarts nearly alike, so they will agree more than seeds do",
             init_names[run->options.init]);
    parnmf_options any_grid = run->options;
    any_grid.grid_rows = any_grid.grid_cols = 0;
    run->job = fitting_options_to_json(&run->options);
    if (json_object_del(run->job, "k") != 0)
        record_failure(&s->error, PARNMF_NO_MEMORY, "out of memory for the job's description");
    solver_check_options(&any_grid, s->ranks, &s->error);
    return agree(s->comm, &s->error);
}

/* Without --force, an existing output must be a sweep, which this run then repeats or extends. */
static bool claim_files(sweep_run *run) {
    session *s = run->s;
    const char *path = run->settings->output;
    if (!claim_output(s, path, true, &run->settings->input, &run->out) ||
        !check_output_name(&run->out, "h5", &s->error))
        return false;
    bool extends = run->out.existed && !s->force;
    if (extends && kind_of_file(s->comm, path) != STORED_SWEEP)
        return fail(&s->error, PARNMF_IO_ERROR, "%s exists; --force replaces it", path);
    return (!extends || sweep_read(s->comm, path, &run->result, &s->error)) &&
           kept_fits_open(s->comm, path, run->job, &run->kept, &s->error);
}

static bool check_job(const sweep_run *run, const json_t *earlier, const char *path) {
    job_difference difference = compare_jobs(earlier, run->job);
    return !earlier || !*difference.text ||
           fail(&run->s->error, PARNMF_BAD_INPUT,
                "%s belongs to another sweep: %s; --force starts again", path, difference.text);
}

/* With --force, the fits of another sweep go, but only once the new input has proved sound. */
static bool check_earlier_work(const sweep_run *run, bool input_is_read) {
    session *s = run->s;
    json_auto_t *kept = s->rank == 0 ? kept_fits_job(&run->kept, &s->error) : NULL;
    if (!s->force && check_job(run, run->result.job, run->out.path))
        check_job(run, kept, run->kept.folder);
    if (s->force && input_is_read && kept && !json_equal(kept, run->job))
        kept_fits_clear(&run->kept, &s->error);
    return agree(s->comm, &s->error);
}

/* Joins the earlier sweep's extent to the one asked for, and tells whether that adds anything. */
static bool join_extents(sweep_run *run) {
    const sweep_summary *earlier = &run->result.summary;
    sweep_extent *extent = &run->extent;
    bool adds = extent->restarts > earlier->restarts || extent->trials > earlier->trials;
    extent->restarts = (int)max64(extent->restarts, earlier->restarts);
    extent->trials = (int)max64(extent->trials, earlier->trials);
    for (int k = 1; k <= PARNMF_MAX_K; k++) {
        bool had = sweep_summary_at(earlier, k) != NULL;
        adds |= extent->ks.has[k] && !had;
        extent->ks.has[k] |= had;
        if (extent->ks.has[k] && run->least_k == 0)
            run->least_k = k;
        if (extent->ks.has[k])
            run->greatest_k = k;
    }
    return adds;
}

static bool read_input(sweep_run *run) {
    session *s = run->s;
    double begun = clock_seconds();
    const row_block *x = &run->data.block;
    parnmf_options largest = largest_fit(run);
    if (!check_reading_memory(s, &run->settings->input, &largest) ||
        !read_for_fitting(s, &run->settings->input, run->options.loss, &run->data) ||
        !identify_dataset(s, &run->data, run->job))
        return false;
    run->kept.rows = x->rows;
    run->kept.cols = x->cols;
    run->read_seconds = clock_seconds() - begun;
    return solver_check_k(run->greatest_k, x->rows, x->cols, &s->error);
}

static bool print_outcome(const sweep_run *run, json_t *result) {
    session *s = run->s;
    json_object_update_new(result, json_pack("{sI sI si s{sf sf sf sf}}", "fits_run",
                                             (json_int_t)run->fits_run, "fits_reused",
                                             (json_int_t)run->fits_reused, "groups", run->groups,
                                             "seconds", "read", run->read_seconds, "fits",
                                             run->fit_seconds, "analysis", run->analysis_seconds,
                                             "total", clock_seconds() - run->deadline.begun));
    print_json(s, result);
    return agree(s->comm, &s->error);
}

static bool end_interrupted(const sweep_run *run) {
    run->s->resumable = true;
    warn(run->s, "stopped %s with %lld of %lld fits done; run the same command again to go on",
         stop_cause_text(run->stopped), (long long)run->fits_reused + run->fits_run,
         (long long)run->fit_count);
    return print_outcome(run, json_pack("{ss}", "stop_reason", "interrupted"));
}

static bool end_finished(const sweep_run *run) {
    const sweep_summary *summary = &run->result.summary;
    print_sweep_table(run->s, summary);
    return print_outcome(run, run->s->json ? sweep_summary_json(summary) : NULL);
}

static void sweep_run_free(sweep_run *run) {
    free(run->fits);
    sweep_file_free(&run->result);
    kept_fits_close(&run->kept);
    dataset_free(&run->data);
    json_decref(run->job);
    release_output(&run->out);
}

static bool sweep(session *s, const void *given) {
    const sweep_settings *settings = given;
    SCOPED_BY(sweep_run_free)
    sweep_run run = {s, settings, settings->fitting, settings->extent,
                     .deadline = deadline_begin(s, settings->time_limit)};
    run.options.threads = s->threads;
    if (!check_settings(&run) || !claim_files(&run) || !check_earlier_work(&run, false))
        return false;
    bool adds = join_extents(&run);
    if (!read_input(&run) || !check_earlier_work(&run, true))
        return false;
    if (!adds) {
        say(s, "%s holds all of this sweep, so there is nothing to do", run.out.path);
        return end_finished(&run);
    }
    if (!run_fits(&run))
        return false;
    if (run.fits_reused + run.fits_run < run.fit_count || run.stopped >= STOP_TERM)
        return end_interrupted(&run);
    if (!analyze_and_write(&run))
        return false;
    say(s, "Wrote %s: fits %.2f s, analysis %.2f s", run.out.path, run.fit_seconds,
        run.analysis_seconds);
    return end_finished(&run);
}

const command sweep_command = {.name = "sweep",
                               .usage = "INPUT... -k K,K,... [--restarts R] -o SWEEP",
                               .summary =
                                   "Fit many seeds at several k: which parts recur, which k.",
                               .min_operands = 1,
                               .groups = groups,
                               .settings_size = sizeof(sweep_settings),
                               .set_defaults = set_defaults,
                               .run = sweep};
