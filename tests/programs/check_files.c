/* check_files FOLDER K LENGTH EVERY SEED: two threads of each rank at once, each with its own
 * communicator, write FOLDER/0.h5 and FOLDER/1.h5 and read them back. Row i of the factor is i +
 * c/4 in component c if EVERY divides i, and else empty. The ranks' shares are random, and not in
 * order. It also checks that a host's use of HDF5 is left as it was. */
#include "comm/collective.h"
#include "comm/held_rows.h"
#include "io/output.h"
#include "io/stored/stored_factor.h"

#include "base/random.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    int k;
    int64_t length, every, seed;
} test_case;

static int64_t boundary(const test_case *test, int index, int ranks) {
    range even = even_share(test->length, ranks, index);
    return index == 0       ? 0
           : index == ranks ? test->length
                            : even.first + (int64_t)(random_key((uint64_t)test->seed, index) %
                                                     (uint64_t)(even.count + 1));
}

static bool round_trip(MPI_Comm comm, const char *path, const test_case *test,
                       parnmf_error *error) {
    int ranks = comm_size(comm), share = ranks - 1 - comm_rank(comm), k = test->k;
    int64_t first = boundary(test, share, ranks), count = boundary(test, share + 1, ranks) - first;
    SCOPED double *values = allocate_zeroed(count * k, sizeof *values, error);
    for (int64_t i = round_up(first, test->every); values && i < first + count; i += test->every)
        for (int c = 0; c < k; c++)
            values[(i - first) * k + c] = (double)i + c / 4.0;
    held_factor rows = {comm, k, {first, count}, values};
    factor_source source = source_in_held(&rows, test->length);
    const stored_factor forms[] = {{"W", false, PARNMF_DOUBLE}, {"H", true, PARNMF_SINGLE}};
    uint64_t written = 0, read = 0;
    SCOPED_BY(output_close) output out = {0};
    SCOPED_BY(h5_close) h5_file file = {0};
    if (!output_open(comm, path, true, &out, error) ||
        !h5_create(comm, out.temporary, path, &file, error) ||
        !factor_write(&file, forms[0], source, &written, error) ||
        !factor_write(&file, forms[1], source, &written, error) || !h5_finish(&file, error) ||
        !output_commit(&out, error))
        return false;
    h5_close(&file);
    return h5_open(comm, path, &file, error) &&
           factor_read(&file, forms[0], (factor_sink){k, test->length}, &read, error) &&
           factor_read(&file, forms[1], (factor_sink){k, test->length}, &read, error) &&
           (read == written || fail(error, PARNMF_BAD_INPUT, "the checksums differ"));
}

static herr_t count_failure(hid_t stack, void *count) {
    (void)stack;
    ++*(int *)count;
    return 0;
}

/* The host has the file open, and hears of its own failure but not of ours. */
static bool leaves_host_alone(const char *path, const int *failures) {
    hid_t hosts = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    SCOPED_BY(h5_close) h5_file file = {0};
    bool opened = h5_open(MPI_COMM_SELF, path, &file, &(parnmf_error){0}) &&
                  h5_exists(&file, "W") && !h5_exists(&file, "absent");
    h5_close(&file);
    return opened && *failures == 0 && H5Oopen(hosts, "absent", H5P_DEFAULT) < 0 &&
           *failures == 1 && H5Fclose(hosts) >= 0;
}

int main(int argc, char **argv) {
    int provided = 0, host_failures = 0, faults = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    test_case test = {.k = (int)strtol(argv[2], NULL, 10),
                      .length = strtol(argv[3], NULL, 10),
                      .every = strtol(argv[4], NULL, 10),
                      .seed = strtol(argv[5], NULL, 10)};
    H5Eset_auto2(H5E_DEFAULT, count_failure, &host_failures);
    MPI_Comm comms[2];
    char paths[2][256];
    for (int t = 0; t < 2; t++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[t]);
        snprintf(paths[t], sizeof paths[t], "%s/%d.h5", argv[1], t);
    }
#pragma omp parallel for num_threads(2) reduction(+ : faults)
    for (int t = 0; t < 2; t++) {
        parnmf_error error = {0};
        for (int repeat = 0; repeat < (test.length < 100 ? 20 : 1); repeat++)
            round_trip(comms[t], paths[t], &test, &error);
        if (failed(&error))
            faults += fprintf(stderr, "%s\n", error.message) > 0;
    }
    if (!leaves_host_alone(paths[0], &host_failures))
        faults += fputs("the host's use of HDF5 was disturbed\n", stderr) >= 0;
    MPI_Finalize();
    return faults > 0;
}
