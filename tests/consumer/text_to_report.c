/* From a text file, through a sweep over k, to a report: text_to_report CORPUS REPORT.html */
#include <parnmf/parnmf.h>

#include <stdio.h>

static void show(const parnmf_message *message, void *context) {
    if (message->kind != PARNMF_PROGRESS)
        fprintf(context, "%s\n", message->text);
}

int main(int argc, char **argv) {
    int provided = 0;
    if (argc != 3)
        return 2;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    parnmf_input file = {.path_count = 1, .paths = (const char *[]){argv[1]}};
    parnmf_input corpus = {0}; /* read once, and used three times */
    parnmf_job *job = NULL;
    parnmf_sweep *sweep = NULL;
    parnmf_model *model = NULL;
    parnmf_error error;

    /* PARNMF_OK is 0, so the first failure ends the chain. */
    bool failed = parnmf_job_create(MPI_COMM_WORLD, &job, &error);
    parnmf_set_callbacks(job, (parnmf_callbacks){.message = show, .context = stderr});
    failed = failed || parnmf_set(job, "k", "3-9", &error) ||
             parnmf_set(job, "restarts", "5", &error) ||
             parnmf_run_read(job, &file, &corpus.matrix, &error) ||
             parnmf_run_sweep(job, &corpus, NULL, &sweep, &error) ||
             parnmf_run_consensus(job, sweep, &corpus, NULL, &model, &error) ||
             parnmf_run_report(job, model, NULL, &corpus, argv[2], &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);

    parnmf_model_destroy(model);
    parnmf_sweep_destroy(sweep);
    parnmf_matrix_destroy(corpus.matrix);
    parnmf_job_destroy(job);
    MPI_Finalize();
    return failed;
}
