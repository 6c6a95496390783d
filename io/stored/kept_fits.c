#include "io/stored/kept_fits.h"

#include "comm/collective.h"
#include "io/stored/header.h"
#include "io/stored/stored_factor.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A finished fit, or a checkpoint of an unfinished one. Both carry the sweep's job. */
#define FIT_PATTERN "k+([0-9])-@(trial|restart)-+([0-9]).h5?(.checkpoint|.checkpoint.old)"

static const char *const kind_names[] = {[FIT_TRIAL] = "trial", [FIT_RESTART] = "restart"};

char *kept_fit_path(const kept_fits *kept, fit_id id, parnmf_error *error) {
    return format_text(error, "%s/k%d-%s-%d.h5", kept->folder, id.k, kind_names[id.kind], id.index);
}

/* The folder */

static bool folder_failure(const char *action, const char *path, parnmf_error *error) {
    return fail(error, PARNMF_IO_ERROR, "cannot %s %s: %s", action, path, strerror(errno));
}

static bool list_files(const kept_fits *kept, const char *pattern, name_list *paths,
                       parnmf_error *error) {
    DIR *folder = opendir(kept->folder);
    if (!folder)
        return folder_failure("list", kept->folder, error);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fnmatch(pattern, entry->d_name, FNM_EXTMATCH) != 0)
            continue;
        SCOPED char *path = format_text(error, "%s/%s", kept->folder, entry->d_name);
        if (path)
            names_append(paths, path, strlen(path), error);
    }
    closedir(folder);
    return !failed(error);
}

bool kept_fits_open(MPI_Comm comm, const char *sweep_path, json_t *job, kept_fits *kept,
                    parnmf_error *error) {
    *kept = (kept_fits){format_text(error, "%s.fits", sweep_path), false, job};
    kept->tidies = kept->folder && comm_rank(comm) == 0;
    if (kept->tidies &&
        ((mkdir(kept->folder, 0777) != 0 && errno != EEXIST) || access(kept->folder, W_OK) != 0))
        folder_failure("write to", kept->folder, error);
    return agree(comm, error);
}

void kept_fits_close(kept_fits *kept) {
    if (kept->tidies)
        rmdir(kept->folder);
    free(kept->folder);
    *kept = (kept_fits){0};
}

/* A damaged file is passed over, since it will be made again. One of a later format must stay. */
json_t *kept_fits_job(const kept_fits *kept, parnmf_error *error) {
    SCOPED_BY(names_free) name_list paths = {0};
    list_files(kept, FIT_PATTERN, &paths, error);
    json_t *job = NULL;
    for (int64_t i = 0; i < paths.count; i++) {
        json_auto_t *header = header_peek(names_get(&paths, i), error);
        if (header_is_readable(names_get(&paths, i), header, error) && !job)
            job = job_of(header);
    }
    return job;
}

bool kept_fits_clear(const kept_fits *kept, parnmf_error *error) {
    SCOPED_BY(names_free) name_list paths = {0};
    list_files(kept, FIT_PATTERN, &paths, error);
    for (int64_t i = 0; i < paths.count; i++)
        if (unlink(names_get(&paths, i)) != 0)
            folder_failure("remove", names_get(&paths, i), error);
    return !failed(error);
}

/* One fit */

typedef struct {
    char *path; /* when reading */
    h5_file file;
    json_t *attributes;
} fit_file;

static void fit_file_close(fit_file *fit) {
    h5_close(&fit->file);
    json_decref(fit->attributes);
    free(fit->path);
}

static bool begin_writing(const kept_fits *kept, const output *out, const fit_outcome *outcome,
                          fit_file *fit, parnmf_error *error) {
    if (!h5_create(out->comm, out->temporary, out->path, &fit->file, error))
        return false;
    fit->file.fixed_strings = true;
    return header_write(&fit->file, STORED_SWEEP_FIT,
                        json_pack("{sO sf sf si ss}", "job", kept->job, "loss", outcome->loss,
                                  "relative_error", outcome->relative_error, "iterations",
                                  outcome->iterations, "stop_reason",
                                  stop_reason_names[outcome->stop_reason]),
                        error);
}

static bool damaged(const fit_file *fit, parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT, "%s is damaged; the same command will fit it again",
                fit->path);
}

/* Local: each rank opens the file by itself. */
static bool begin_reading(const kept_fits *kept, fit_id id, fit_outcome *outcome, fit_file *fit,
                          parnmf_error *error) {
    fit->path = kept_fit_path(kept, id, error);
    if (!fit->path || !h5_open(MPI_COMM_SELF, fit->path, &fit->file, error))
        return false;
    fit->attributes = header_read(&fit->file, error);
    json_auto_t *job = job_of(fit->attributes);
    const char *stop_reason = NULL;
    if (!json_equal(job, kept->job) ||
        json_unpack(fit->attributes, "{sF sF si ss}", "loss", &outcome->loss, "relative_error",
                    &outcome->relative_error, "iterations", &outcome->iterations, "stop_reason",
                    &stop_reason) != 0)
        return damaged(fit, error);
    bool converged = strcmp(stop_reason, stop_reason_names[PARNMF_CONVERGED]) == 0;
    outcome->stop_reason = converged ? PARNMF_CONVERGED : PARNMF_MAX_ITER;
    return true;
}

/* The arrays of doubles in a fit's file. */
typedef struct {
    const char *name;
    int64_t rows, cols;
    double *values;
} number_array;

static uint64_t checksum_of_arrays(const number_array *arrays, int count) {
    uint64_t sum = 0;
    for (const number_array *a = arrays; a < arrays + count; a++)
        sum += checksum_of(a->values, 0, a->rows * max64(1, a->cols));
    return sum;
}

static bool write_arrays(const fit_file *fit, const number_array *arrays, int count,
                         parnmf_error *error) {
    for (const number_array *a = arrays; a < arrays + count; a++)
        h5_write_whole(&fit->file, a->name, H5T_NATIVE_DOUBLE, a->rows, a->cols, a->values, error);
    json_t *checksum = json_pack("{sI}", "checksum", (json_int_t)checksum_of_arrays(arrays, count));
    return h5_write_attributes(&fit->file, "/", checksum, error);
}

static bool read_arrays(const fit_file *fit, const number_array *arrays, int count,
                        parnmf_error *error) {
    for (const number_array *a = arrays; a < arrays + count; a++)
        if (!h5_read_numbers(&fit->file, a->name, a->rows * max64(1, a->cols), a->values, error))
            return false;
    return json_integer_value(json_object_get(fit->attributes, "checksum")) ==
               (json_int_t)checksum_of_arrays(arrays, count) ||
           damaged(fit, error);
}

enum { TRIAL_ARRAYS = 2, RESTART_ARRAYS = 4 };

static void list_trial_arrays(trial_record *record, number_array arrays[TRIAL_ARRAYS]) {
    arrays[0] = (number_array){"heldout_loss", HELDOUT_BATCHES, H5_VECTOR, record->loss.batch};
    arrays[1] = (number_array){"baseline_loss", HELDOUT_BATCHES, H5_VECTOR, record->baseline.batch};
}

/* Returns how many of them the sweep has. */
static int list_restart_arrays(const kept_fits *kept, const restart_record *record, int k,
                               number_array arrays[RESTART_ARRAYS]) {
    arrays[0] = (number_array){"share", k, H5_VECTOR, record->shares};
    arrays[1] = (number_array){"row_penalty", 2, k, record->penalty};
    arrays[2] = (number_array){"sampled_W", record->sampled_rows, k, record->weights};
    arrays[3] =
        (number_array){"row_prior", prior_size(k), H5_VECTOR, record->penalty + prior_place(k)};
    return json_object_get(kept->job, "missing") ? RESTART_ARRAYS : RESTART_ARRAYS - 1;
}

bool keep_trial(const kept_fits *kept, const output *out, const trial_record *record,
                parnmf_error *error) {
    SCOPED_BY(fit_file_close) fit_file fit = {0};
    trial_record copy = *record;
    number_array arrays[TRIAL_ARRAYS];
    list_trial_arrays(&copy, arrays);
    return begin_writing(kept, out, &record->outcome, &fit, error) &&
           write_arrays(&fit, arrays, TRIAL_ARRAYS, error) && h5_finish(&fit.file, error) &&
           output_commit(out, error);
}

bool read_kept_trial(MPI_Comm comm, const kept_fits *kept, fit_id id, trial_record *record,
                     parnmf_error *error) {
    SCOPED_BY(fit_file_close) fit_file fit = {0};
    number_array arrays[TRIAL_ARRAYS];
    list_trial_arrays(record, arrays);
    if (begin_reading(kept, id, &record->outcome, &fit, error))
        read_arrays(&fit, arrays, TRIAL_ARRAYS, error);
    return agree(comm, error);
}

bool keep_restart(const kept_fits *kept, const output *out, const restart_record *record,
                  factor_source h, parnmf_error *error) {
    SCOPED_BY(fit_file_close) fit_file fit = {0};
    number_array arrays[RESTART_ARRAYS];
    int count = list_restart_arrays(kept, record, h.k, arrays);
    return begin_writing(kept, out, &record->outcome, &fit, error) &&
           h5_write_attributes(&fit.file, "/", json_pack("{sb}", "unique", record->unique),
                               error) &&
           write_arrays(&fit, arrays, count, error) &&
           factor_write(&fit.file, (stored_factor){"H", true, PARNMF_SINGLE}, h, NULL, error) &&
           h5_finish(&fit.file, error) && output_commit(out, error);
}

/* A component sums to 1, or to 0 if it is dead. That shows any damage that would matter. The
 * same pass drops the negligible weights. */
static bool check_components(MPI_Comm comm, const fit_file *fit, int k,
                             const restart_record *record, parnmf_error *error) {
    SCOPED double *sums = allocate(k, sizeof *sums, error);
    if (!agree(comm, error))
        return false;
    for (int c = 0; c < k; c++) {
        float *component = record->components + c * record->columns.count;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < record->columns.count; j++) {
            component[j] = component[j] < NEGLIGIBLE_WEIGHT ? 0 : component[j];
            sum += (double)component[j];
        }
        sums[c] = sum;
    }
    all_reduce(comm, sums, k, MPI_DOUBLE, MPI_SUM);
    for (int c = 0; c < k; c++)
        if (!(fabs(sums[c] - 1) < 1e-4 || (sums[c] == 0 && record->shares[c] == 0)))
            return damaged(fit, error);
    return true;
}

bool read_kept_restart(MPI_Comm comm, const kept_fits *kept, fit_id id, restart_record *record,
                       parnmf_error *error) {
    SCOPED_BY(fit_file_close) fit_file fit = {0};
    SCOPED_BY(h5_array_close) h5_array h = {0};
    number_array arrays[RESTART_ARRAYS];
    range columns = even_share(kept->cols, comm_size(comm), comm_rank(comm));
    if (restart_record_allocate(record, id.k, kept->rows, columns, error) &&
        begin_reading(kept, id, &record->outcome, &fit, error) &&
        read_arrays(&fit, arrays, list_restart_arrays(kept, record, id.k, arrays), error) &&
        h5_array_open(&fit.file, "H", &h, error))
        h5_read_block(&h, (range){0, id.k}, record->columns, H5T_NATIVE_FLOAT, record->components,
                      error);
    record->unique = json_is_true(json_object_get(fit.attributes, "unique"));
    return check_components(comm, &fit, id.k, record, error);
}

bool fit_is_kept(MPI_Comm comm, const kept_fits *kept, fit_id id, parnmf_error *error) {
    SCOPED char *path = kept_fit_path(kept, id, error);
    bool exists = path && (comm_rank(comm) > 0 || access(path, F_OK) == 0);
    if (!agree(comm, error) || !all_reduce_int64(comm, exists, MPI_MIN))
        return false;
    parnmf_error cause = {0};
    trial_record trial;
    SCOPED_BY(restart_record_free) restart_record restart = {0};
    if (id.kind == FIT_TRIAL ? read_kept_trial(comm, kept, id, &trial, &cause)
                             : read_kept_restart(comm, kept, id, &restart, &cause))
        return true;
    return is_system_failure(&cause) && pass_on(&cause, error);
}
