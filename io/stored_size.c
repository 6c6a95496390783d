#include "io/stored_size.h"

#include "io/hdf5/h5_matrix.h"

#include <sys/stat.h>

static stored_size size_of_shard(const char *path) {
    parnmf_error ignored = {0};
    SCOPED_BY(h5_close) h5_file file = {0};
    SCOPED_BY(h5_array_close) h5_array data = {0};
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || /* a pipe can be read only once */
        !h5_is_hdf5(path) || !h5_open(MPI_COMM_SELF, path, &file, &ignored) ||
        !h5_open_stored(&file, "X", "data", &data, &ignored))
        return (stored_size){0};
    json_auto_t *attributes = h5_read_attributes(&file, "X", &ignored);
    json_int_t rows = 0, cols = 0;
    bool shaped = json_unpack(attributes, "{s[II]}", "shape", &rows, &cols) == 0;
    return shaped && rows > 0 && cols > 0 ? (stored_size){rows, cols, data.rows} : (stored_size){0};
}

stored_size stored_size_of(int count, char *const *paths) {
    stored_size total = {0};
    for (int i = 0; i < count; i++) {
        stored_size part = size_of_shard(paths[i]);
        if (__builtin_add_overflow(total.rows, part.rows, &total.rows))
            return (stored_size){0};
        total.cols = max64(total.cols, part.cols);
        total.entries += part.entries;
    }
    return total;
}
