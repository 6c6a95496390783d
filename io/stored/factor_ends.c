/* A distributed factor as either end of a stream. */
#include "io/stored/factor_stream.h"

#include "comm/collective.h"

static range own_share(MPI_Comm comm, const dist_factor *factor) {
    return even_share(factor_length(factor), comm_size(comm), comm_rank(comm));
}

static bool get_rows(void *factor, range rows, double *values, parnmf_error *error) {
    return factor_get_rows(factor, rows, values, error);
}

static bool put_rows(void *factor, range rows, const double *values, parnmf_error *error) {
    return factor_set_rows(factor, rows, values, error);
}

factor_source source_in_factor(MPI_Comm comm, dist_factor *factor) {
    return (factor_source){own_share(comm, factor), get_rows, factor};
}

factor_sink sink_in_factor(MPI_Comm comm, dist_factor *factor) {
    return (factor_sink){own_share(comm, factor), put_rows, factor};
}
