/* Reads the fuzzer's bytes as a file of the format FUZZ_FORMAT, through the reader table. The last
 * byte chooses the options. What is accepted must be a sound matrix, and the same one in memory, in
 * small blocks, as when it is streamed through a tiny buffer. */
#include "base/memory.h"
#include "io/describe.h"
#include "io/hdf5/h5.h"

#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

typedef struct {
    int descriptor;
    char path[32];
} memory_file;

static memory_file fuzzed, small_matrix;

static void fill(memory_file *file, const void *bytes, size_t size) {
    if (!file->descriptor)
        file->descriptor = memfd_create("fuzzed", 0);
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->descriptor);
    if (ftruncate(file->descriptor, 0) != 0 || pwrite(file->descriptor, bytes, size, 0) < 0)
        abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    static const char matrix[] = "%%MatrixMarket matrix coordinate real general\n1 3 1\n1 2 5\n";
    fill(&small_matrix, matrix, strlen(matrix));
    h5_start();
    int provided = 0;
    __lsan_disable(); /* Open MPI leaks */
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    __lsan_enable();
    return 0;
}

/* A seed's final newline stands for the defaults. */
static input_options options_from(uint8_t byte) {
    static const char *const roles[8] = {
        [5] = "skip:2-3", [6] = "name:1,a,value:3-", [7] = "row:1,column:2"};
    unsigned bits = byte ^ '\n';
    return (input_options){.format = getenv("FUZZ_FORMAT"),
                           .transpose = bits & 1,
                           .index_base = bits >> 1 & 3,
                           .header = (bits >> 3 & 3) % 3,
                           .name_column = bits >> 7 ? ANSWER_AUTO : (bits >> 5) % 3,
                           .triplet = bits >> 5 == 4 ? "2,1,3" : NULL,
                           .columns = roles[bits >> 5]};
}

static void check_sound(const dataset *data) {
    const csr *x = &data->block.local;
    assert(csr_is_canonical(x, 1));
    assert(!data->has_row_names || data->row_names.count == x->rows);
    assert(!data->column_names.count || data->column_names.count == x->cols);
    for (int64_t i = 0; i < csr_entries(x); i++)
        assert(csr_column(x, i) >= 0 && csr_column(x, i) < x->cols && csr_value(x, i) > 0 &&
               isfinite(csr_value(x, i)));
}

static void read_both_ways(char *path, const input_options *options) {
    parnmf_error error = {0};
    SCOPED_BY(matrix_description_free) matrix_description d = {0};
    unsetenv("PARNMF_TRANSFER_LIMIT");
    bool described =
        matrix_describe(MPI_COMM_SELF, 1, &(parnmf_input){1, (const char *const *)&path}, options,
                        10000, &d, &error);
    assert(described == !failed(&error));
    if (!described)
        return;
    SCOPED_BY(dataset_free) dataset data = {0};
    setenv("PARNMF_TRANSFER_LIMIT", "61", 1);
    if (!input_read(MPI_COMM_SELF, 1, &(parnmf_input){1, (const char *const *)&path}, options,
                    &data, &error)) {
        assert(strstr(error.message, "negative"));
        return;
    }
    check_sound(&data);
    assert(data.block.rows == d.stream.in.rows && data.block.cols == d.stream.in.cols &&
           data.block.entries == d.statistics.entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return -1;
    fill(&fuzzed, bytes, size - 1);
    input_options options = options_from(bytes[size - 1]);
    if (options.format && strcmp(options.format, "text-csv") == 0)
        options.text_field = options.header == ANSWER_NO ? "2" : "text";
    if (options.format && strcmp(options.format, "vocab") == 0)
        read_both_ways(small_matrix.path, options.transpose
                                              ? &(input_options){.row_names = fuzzed.path}
                                              : &(input_options){.vocab = fuzzed.path});
    else
        read_both_ways(fuzzed.path, &options);
    if (options.format && size % 8 == 0) { /* now and then, whatever format it is taken for */
        options.format = NULL;
        read_both_ways(fuzzed.path, &options);
    }
    return 0;
}
