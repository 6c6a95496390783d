/* Runs one task of the job API, as a host that leaves MPI and BLAS as it finds them:
 *
 *     build/tests/bench_task TASK MODEL INPUT OUTPUT [OPTION VALUE]...
 *
 * MODEL is "-" for a fit or a sweep. */
#include <parnmf/parnmf.h>

#include <stdio.h>
#include <string.h>

static parnmf_status run(parnmf_job *job, const char *task, parnmf_model *model,
                         const parnmf_input *input, const char *output, parnmf_error *error) {
    if (strcmp(task, "fit") == 0)
        return parnmf_run_fit(job, input, output, NULL, error);
    if (strcmp(task, "sweep") == 0)
        return parnmf_run_sweep(job, input, output, NULL, error);
    if (strcmp(task, "transform") == 0)
        return parnmf_run_transform(job, model, input, output, NULL, error);
    if (strcmp(task, "update") == 0)
        return parnmf_run_update(job, model, input, output, NULL, error);
    if (strcmp(task, "report") == 0)
        return parnmf_run_report(job, model, NULL, input, output, error);
    return parnmf_run_export_with(job, model, input, output, error);
}

int main(int argc, char **argv) {
    if (argc < 5)
        return 2;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    parnmf_input input = {.path_count = 1, .paths = (const char *const *)(argv + 3)};
    parnmf_job *job = NULL;
    parnmf_model *model = NULL;
    parnmf_error error;
    bool failed = parnmf_job_create(MPI_COMM_WORLD, &job, &error);
    for (int i = 5; !failed && i + 1 < argc; i += 2)
        failed = parnmf_set(job, argv[i], argv[i + 1], &error);
    failed = failed ||
             (strcmp(argv[2], "-") != 0 && parnmf_run_load(job, argv[2], &model, NULL, &error)) ||
             run(job, argv[1], model, &input, argv[4], &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    parnmf_model_destroy(model);
    parnmf_job_destroy(job);
    MPI_Finalize();
    return failed;
}
