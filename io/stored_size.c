#include "io/stored_size.h"

#include "io/reading/shard_list.h"

static bool keep_size(stored_size size, void *kept, parnmf_error *error) {
    *(stored_size *)kept = size;
    return !failed(error);
}

stored_size stored_size_of(MPI_Comm comm, const parnmf_input *input, const input_options *options) {
    stored_size size = {0};
    input_options keeping = *options;
    keeping.check_size = keep_size;
    keeping.check_context = &size;
    shard_list list = {0};
    shard_list_create(comm, input, &keeping, &list, &(parnmf_error){0});
    shard_list_free(&list);
    return size;
}
