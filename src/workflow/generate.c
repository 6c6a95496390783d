/* The task `generate`: a synthetic corpus with planted topics. */
#include "io/stored/planted_files.h"
#include "workflow/outputs.h"

static bool generate(parnmf_job *job, const char *path) {
    const settings *s = &job->settings;
    corpus_shape shape = s->shape;
    shape.topics = s->fit.k;
    shape.seed = s->fit.seed;
    SCOPED_BY(planted_free) planted_corpus corpus = {0};
    SCOPED_BY(release_output) job_output matrix = {0}, factors = {0};
    if (check_single_k(s, &job->error))
        planted_create(shape, &corpus, &job->error);
    if (!job_agree(job) || !claim_output(job, job->comm, path, s->force, "h5ad", &matrix) ||
        !claim_output(job, job->comm, s->planted, s->force, NULL, &factors) ||
        !planted_save(&corpus, job->threads, &matrix.file, s->planted ? &factors.file : NULL,
                      &job->error))
        return false;
    job->result =
        json_pack("{sI sI sI si sI}", "rows", (json_int_t)shape.rows, "cols",
                  (json_int_t)shape.cols, "nnz", (json_int_t)planted_offset(&corpus, shape.rows),
                  "k", shape.topics, "seed", (json_int_t)shape.seed);
    return true;
}

parnmf_status parnmf_run_generate(parnmf_job *job, const char *path, parnmf_error *error) {
    if (task_begin(job, path, "a path"))
        generate(job, path);
    return task_end(job, error);
}
