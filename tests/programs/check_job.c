/* The job API as a host program uses it: check_job CORPUS.txt, in an empty folder. It saves what
 * it makes, for tests/test_job_api.py to compare with the program's files. */
#include <parnmf/parnmf.h>

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 60, COLS = 12, K = 3 };

static _Atomic int failures;
static _Thread_local parnmf_error error;

static void check(bool holds, const char *claim, int line) {
    if (!holds)
        fprintf(stderr, "line %d failed: %s (%s)\n", line, claim, error.message);
    failures += !holds;
}

#define CHECK(claim) check(claim, #claim, __LINE__)
#define OK(call) CHECK((call) == PARNMF_OK)
#define REFUSED(call, words) CHECK((call) == PARNMF_BAD_ARGUMENT && strstr(error.message, words))

static int rank, ranks;
static double x[ROWS][COLS];
static parnmf_dense own_rows;
static const parnmf_input dense = {.dense = &own_rows};

/* Three blocks of columns, each row using one of them and a little of the next. */
static void make_matrix(void) {
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLS; j++)
            x[i][j] = (j / 4 == i % K) * (1 + (i * 7 + j * 3) % 5) + (j / 4 == (i + 1) % K) * 0.25;
    int first = ROWS * rank / ranks, end = ROWS * (rank + 1) / ranks;
    own_rows = (parnmf_dense){end - first, COLS, COLS, 1, .values64 = x[first]};
}

static parnmf_job *new_job(MPI_Comm comm, const char *k) {
    parnmf_job *job = NULL;
    OK(parnmf_job_create(comm, &job, &error));
    OK(parnmf_set(job, "k", k, &error));
    return job;
}

/* Every rank takes all of both factors. */
static double error_of(const parnmf_model *weights, const parnmf_model *model) {
    double w[ROWS][K], h[COLS][K], residual = 0, total = 0;
    OK(parnmf_model_get(weights, PARNMF_W, 0, ROWS, w[0], &error));
    OK(parnmf_model_get(model, PARNMF_H, 0, COLS, h[0], &error));
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLS; j++) {
            residual += pow(x[i][j] - w[i][0] * h[j][0] - w[i][1] * h[j][1] - w[i][2] * h[j][2], 2);
            total += x[i][j] * x[i][j];
        }
    return sqrt(residual / total);
}

static void check_model_in_every_form(void) {
    parnmf_job *job = new_job(MPI_COMM_WORLD, "3");
    parnmf_input once = {0};
    parnmf_model *fitted = NULL, *again = NULL, *loaded = NULL, *weights = NULL;
    OK(parnmf_set(job, "tol", "0.000001", &error));
    OK(parnmf_run_read(job, &dense, &once.matrix, &error));
    OK(parnmf_run_fit(job, &once, NULL, &fitted, &error));
    OK(parnmf_run_fit(job, &once, NULL, &again, &error));
    const parnmf_summary *summary = parnmf_model_summary(fitted);
    CHECK(summary->relative_error < 0.45 && summary->layout_seconds > 0);
    CHECK(parnmf_model_summary(again)->layout_seconds == 0);
    CHECK(parnmf_model_summary(again)->loss == summary->loss);
    OK(parnmf_run_save(job, fitted, NULL, "dense.h5", &error));
    OK(parnmf_run_load(job, "dense.h5", &loaded, NULL, &error));
    OK(parnmf_run_transform(job, loaded, &dense, NULL, &weights, &error));
    CHECK(strstr(parnmf_result(job), "\"unconverged_rows\": 0"));
    parnmf_model *weighted = NULL;
    OK(parnmf_run_transform(job, loaded, &once, NULL, NULL, &error));
    OK(parnmf_run_update(job, loaded, &once, NULL, NULL, &error));
    CHECK(strstr(parnmf_result(job), "\"new_terms\": 0"));
    OK(parnmf_set(job, "tfidf", "yes", &error));
    OK(parnmf_run_fit(job, &dense, NULL, &weighted, &error));
    REFUSED(parnmf_run_transform(job, weighted, &once, NULL, NULL, &error), "or weights");
    parnmf_matrix_destroy(once.matrix);
    parnmf_job_destroy(job); /* the models outlive both */
    CHECK(fabs(error_of(fitted, fitted) - summary->relative_error) < 1e-5);
    CHECK(fabs(error_of(loaded, loaded) - parnmf_model_summary(loaded)->relative_error) < 1e-5);
    CHECK(fabs(error_of(weights, loaded) - parnmf_model_summary(weights)->relative_error) < 1e-5);
    parnmf_model *all[] = {fitted, again, loaded, weights, weighted};
    for (int i = 0; i < 5; i++)
        parnmf_model_destroy(all[i]);
}

/* The reader asks too, with 0 seconds. */
static parnmf_stop stop_third_time(double seconds, void *calls) {
    return seconds > 0 && ++*(int *)calls == 3 && rank == ranks - 1 ? PARNMF_STOP_NOW
                                                                    : PARNMF_GO_ON;
}

static void check_stopping(void) {
    parnmf_job *job = new_job(MPI_COMM_WORLD, "3");
    parnmf_model *model = NULL;
    int calls = 0;
    parnmf_set_callbacks(job,
                         (parnmf_callbacks){.should_stop = stop_third_time, .context = &calls});
    CHECK(parnmf_run_fit(job, &dense, "stopped.h5", &model, &error) == PARNMF_STOPPED && !model);
    OK(parnmf_run_fit(job, &dense, "stopped.h5", NULL, &error));
    CHECK(strstr(parnmf_result(job), "\"resumed_at\": 3"));
    calls = 0;
    OK(parnmf_run_fit(job, &dense, NULL, &model, &error));
    CHECK(parnmf_model_summary(model)->stop_reason == PARNMF_INTERRUPTED);
    parnmf_model_destroy(model);
    calls = 0;
    CHECK(parnmf_run_sweep(job, &dense, NULL, NULL, &error) == PARNMF_STOPPED);
    parnmf_job_destroy(job);
}

static void check_sweep_without_a_folder(const char *corpus) {
    parnmf_job *job = new_job(MPI_COMM_WORLD, "5-6");
    parnmf_input text = {.path_count = 1, .paths = &corpus};
    parnmf_sweep *sweep = NULL;
    parnmf_model *model = NULL;
    OK(parnmf_set(job, "restarts", "3", &error) || parnmf_set(job, "trials", "1", &error) ||
       parnmf_set(job, "max_df", "0.5", &error));
    OK(parnmf_run_sweep(job, &text, NULL, &sweep, &error));
    OK(parnmf_run_save(job, NULL, sweep, "sweep.h5", &error));
    OK(parnmf_set(job, "k", "6", &error) || parnmf_set(job, "factors", "yes", &error));
    OK(parnmf_run_consensus(job, sweep, NULL, NULL, &model, &error));
    OK(parnmf_run_export(job, model, "tables", &error));
    OK(parnmf_run_topics(job, model, &text, &error));
    if (rank == ranks - 1)
        puts(parnmf_result(job));
    OK(parnmf_run_names(job, model, PARNMF_W, 1999, 1, &error));
    CHECK(strstr(parnmf_result(job), "corpus.txt:2000"));
    parnmf_model_destroy(model);
    parnmf_sweep_destroy(sweep);
    parnmf_job_destroy(job);
}

static void start_another_task(const parnmf_message *message, void *job) {
    (void)message;
    REFUSED(parnmf_run_info(job, &dense, &error), "no other task");
}

static void check_misuse(void) {
    parnmf_job *job = new_job(MPI_COMM_WORLD, "3"), *alone = new_job(MPI_COMM_SELF, "3");
    parnmf_model *model = NULL;
    double values[COLS * K];
    REFUSED(parnmf_set(job, "colour", "red", &error), "no option");
    REFUSED(parnmf_set(job, "loss", "huber", &error), "`loss` takes frobenius|kl");
    REFUSED(parnmf_run_fit(NULL, &dense, NULL, &model, &error), "a job");
    REFUSED(parnmf_run_fit(job, rank ? &dense : NULL, NULL, &model, &error), "an input");
    REFUSED(parnmf_model_get(NULL, PARNMF_W, 0, 1, values, &error), "a model");
    parnmf_set_callbacks(job, (parnmf_callbacks){.message = start_another_task, .context = job});
    OK(parnmf_run_fit(job, &dense, NULL, &model, &error));
    REFUSED(parnmf_model_get(model, PARNMF_H, 1, COLS, values, &error), "outside");
    REFUSED(parnmf_run_report(job, NULL, NULL, NULL, "page.html", &error), "a model or else");
    if (ranks > 1) {
        REFUSED(parnmf_model_get(model, rank ? PARNMF_W : PARNMF_H, 0, 1, values, &error),
                "different");
        REFUSED(parnmf_run_topics(job, model, rank ? &dense : NULL, &error), "on all ranks");
        REFUSED(parnmf_run_topics(alone, model, NULL, &error), "ranks that made it");
        REFUSED(parnmf_run_fit(job, &dense, rank ? NULL : "m.h5", NULL, &error), "on all ranks");
        REFUSED(parnmf_run_sweep(job, &dense, rank ? "s.h5" : NULL, NULL, &error), "on all ranks");
        OK(parnmf_set(job, "k", rank ? "2,3" : "2,4", &error));
        REFUSED(parnmf_run_sweep(job, &dense, NULL, NULL, &error), "differ in the option k");
        OK(parnmf_set(job, "k", "3", &error));
        OK(parnmf_set(job, "min_df", rank ? "2" : "3", &error));
        REFUSED(parnmf_run_fit(job, &dense, NULL, NULL, &error), "differ in the option min_df");
    }
    parnmf_model_destroy(model);
    parnmf_job_destroy(alone);
    parnmf_job_destroy(job);
}

static void *fit_save_and_load(void *comm) {
    parnmf_job *job = new_job(*(MPI_Comm *)comm, "3");
    char path[64];
    snprintf(path, sizeof path, "thread-%d.h5", MPI_Comm_c2f(*(MPI_Comm *)comm));
    OK(parnmf_set(job, "force", "yes", &error) || parnmf_set(job, "threads", "1", &error));
    for (int round = 0; round < 5; round++) {
        parnmf_model *model = NULL;
        OK(parnmf_run_fit(job, &dense, path, NULL, &error));
        OK(parnmf_run_load(job, path, &model, NULL, &error));
        CHECK(model && error_of(model, model) < 0.45);
        parnmf_model_destroy(model);
    }
    parnmf_job_destroy(job);
    return NULL;
}

static void check_two_threads(void) {
    MPI_Comm comms[2];
    pthread_t threads[2];
    for (int t = 0; t < 2; t++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[t]);
    for (int t = 0; t < 2; t++)
        pthread_create(&threads[t], NULL, fit_save_and_load, &comms[t]);
    for (int t = 0; t < 2; t++)
        pthread_join(threads[t], NULL);
}

int main(int argc, char **argv) {
    int provided = 0;
    CHECK(setlocale(LC_ALL, ""));
    char decimal_mark = *localeconv()->decimal_point;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    make_matrix();
    check_model_in_every_form();
    check_stopping();
    check_sweep_without_a_folder(argv[1]);
    check_misuse();
    if (ranks == 1)
        check_two_threads();
    CHECK(*localeconv()->decimal_point == decimal_mark);
    MPI_Finalize();
    return failures > 0;
}
