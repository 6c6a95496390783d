/* Each command is a task of the library, and a way to print its result. */
#include "cli/print.h"

#include <string.h>
#include <unistd.h>

/* The operands after the first, or NULL if there are none. */
static const parnmf_input *further_operands(const program *p, parnmf_input *rest) {
    *rest =
        (parnmf_input){.path_count = p->operands.path_count - 1, .paths = p->operands.paths + 1};
    return rest->path_count > 0 ? rest : NULL;
}

/* Opens the first operand. */
static bool load(program *p, parnmf_model **model, parnmf_sweep **sweep) {
    return parnmf_run_load(p->job, p->operands.paths[0], model, sweep, &p->error) == PARNMF_OK;
}

static void run_fit(program *p) {
    parnmf_run_fit(p->job, &p->operands, p->output, &p->made, &p->error);
}

static void run_transform(program *p) {
    parnmf_input rest;
    parnmf_input components = {.path_count = 1, .paths = p->operands.paths};
    if (parnmf_run_from_table(p->job, &components, &p->model, &p->error) == PARNMF_OK)
        parnmf_run_transform(p->job, p->model, further_operands(p, &rest), p->output, NULL,
                             &p->error);
}

static void run_update(program *p) {
    parnmf_input rest;
    if (load(p, &p->model, NULL))
        parnmf_run_update(p->job, p->model, further_operands(p, &rest), p->output, &p->made,
                          &p->error);
}

static void run_topics(program *p) {
    parnmf_input rest;
    if (load(p, &p->model, NULL))
        parnmf_run_topics(p->job, p->model, further_operands(p, &rest), &p->error);
}

static void run_sweep(program *p) {
    for (int i = 0; i < p->operands.path_count; i++) {
        const char *file = p->operands.paths[i];
        if (strspn(file, "0123456789,") == strlen(file) && access(file, F_OK) != 0)
            refuse(p, PARNMF_BAD_ARGUMENT,
                   "there is no file '%s'; -k takes its list with commas and no spaces, as -k "
                   "10,20,40",
                   file);
    }
    if (!agree_on_failure(p))
        return;
    share_slurm_end(p); /* any group of ranks may be the last at work */
    parnmf_run_sweep(p->job, &p->operands, p->output, NULL, &p->error);
}

static void run_consensus(program *p) {
    parnmf_input rest;
    if (parnmf_job_options(p->job)->k < 0)
        refuse(p, PARNMF_BAD_ARGUMENT, "-k takes a whole number; only a sweep takes a list");
    else if (load(p, NULL, &p->sweep))
        parnmf_run_consensus(p->job, p->sweep, further_operands(p, &rest), p->output, &p->made,
                             &p->error);
}

static void run_report(program *p) {
    parnmf_input rest;
    if (load(p, &p->model, &p->sweep))
        parnmf_run_report(p->job, p->model, p->sweep, further_operands(p, &rest), p->output,
                          &p->error);
}

static void run_export(program *p) {
    parnmf_input rest;
    if (load(p, &p->model, NULL))
        parnmf_run_export_with(p->job, p->model, further_operands(p, &rest), p->output, &p->error);
}

static void run_convert(program *p) {
    parnmf_run_convert(p->job, &p->operands, p->output, &p->error);
}

static void run_info(program *p) {
    parnmf_run_info(p->job, &p->operands, &p->error);
}

static void run_plan(program *p) {
    parnmf_run_plan(p->job, &p->operands, &p->error);
}

static void run_generate(program *p) {
    parnmf_run_generate(p->job, p->output, &p->error);
}

const command commands[] = {
    {"fit", "INPUT... -k K -o MODEL", "Factorize a matrix, X ~ W H, and write the model.", run_fit,
     print_fit, .min_operands = 1, .output = {"MODEL", "the model file to write"},
     .resumable = true},
    {"transform", "MODEL|TABLE INPUT... -o FILE",
     "Find the weights W of new rows under given components.", run_transform, print_transform,
     .min_operands = 2, .output = {"FILE", "the HDF5 file to write, with /W and /row_names"}},
    {"update", "MODEL INPUT... -o NEXT", "Learn from new rows, without the old ones.", run_update,
     print_fit, .min_operands = 2, .output = {"NEXT", "the model file to write"}},
    {"topics", "MODEL [INPUT...] [--top N]",
     "Show topics and, given INPUT, their texts and coherence.", run_topics, print_topics,
     .min_operands = 1},
    {"sweep", "INPUT... -k K,K,... [--restarts R] -o SWEEP",
     "Fit many seeds at several k: which components recur, which k.", run_sweep, print_sweep,
     .min_operands = 1,
     .output = {"SWEEP", "the file to write; finished fits are kept in SWEEP.fits"},
     .resumable = true},
    {"consensus", "SWEEP [INPUT...] [-k K] -o MODEL", "Make one model from a sweep's restarts.",
     run_consensus, print_consensus, .min_operands = 1,
     .output = {"MODEL", "the model file to write"}},
    {"report", "MODEL [INPUT...] -o report.html | SWEEP -o report.html",
     "Show a model or a sweep as one HTML page.", run_report, print_written, .min_operands = 1,
     .output = {"FILE", "the HTML page to write"}},
    {"export", "MODEL [INPUT...] -o OUT.h5ad | -o DIR",
     "Write a model as tables, or as an AnnData file.", run_export, print_written,
     .min_operands = 1, .output = {"PATH", "an .h5ad file, or a folder for tab-separated tables"}},
    {"convert", "INPUT... -o MATRIX.h5ad",
     "Write any input as a matrix file, which every rank can read in parallel.", run_convert,
     .min_operands = 1, .output = {"FILE", "the matrix, as .h5ad"}},
    {"info", "FILE...", "Describe a matrix, a model, a checkpoint or a sweep.", run_info,
     print_info, .min_operands = 1},
    {"plan", "INPUT... -k K --ranks P",
     "Predict a fit's grid, memory, traffic and checkpoint size.", run_plan, print_plan,
     .min_operands = 1},
    {"generate", "--rows M --cols N --nnz Z -k K -o matrix.h5ad",
     "Write a synthetic corpus with planted topics.", run_generate, print_generate,
     .output = {"FILE", "the matrix, as .h5ad"}},
    {NULL}};
