#include "cli/results/stored_result.h"

#include "comm/collective.h"
#include "io/stored/model.h"

bool print_stored_result(session *s, const char *path, json_t *more) {
    json_t *result =
        s->json && s->rank == 0 ? model_describe(MPI_COMM_SELF, path, &s->error) : NULL;
    json_object_update_new(result, more);
    if (result)
        print_json(s, result);
    return agree(s->comm, &s->error);
}
