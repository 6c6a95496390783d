#include "analysis/identifiability.h"

#include "analysis/row_sums.h"

static void offer(anchor_search *component, double weight, int64_t row) {
    if (weight > component->own_weight ||
        (weight == component->own_weight && row < component->own_row)) {
        component->own_weight = weight;
        component->own_row = row;
    }
}

void anchor_search_add(anchor_search *search, int k, range rows, const double *values) {
    for (int64_t i = 0; i < rows.count; i++) {
        const double *row = values + i * k;
        double nearly_all = (1 - OWN_TOLERANCE) * row_total(row, k);
        for (int c = 0; c < k && nearly_all > 0; c++) {
            if (__builtin_expect(row[c] > search[c].heaviest, false))
                search[c].heaviest = row[c];
            if (__builtin_expect(row[c] >= nearly_all, false))
                offer(&search[c], row[c], rows.first + i);
        }
    }
}

/* Adds what another search has seen. No split of the rows changes the result. */
static void anchor_search_join(anchor_search *search, const anchor_search *other, int k) {
    for (int c = 0; c < k; c++) {
        if (other[c].heaviest > search[c].heaviest)
            search[c].heaviest = other[c].heaviest;
        offer(&search[c], other[c].own_weight, other[c].own_row);
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature
static void join_for_mpi(void *other, void *search, int *k, MPI_Datatype *type) {
    (void)type;
    anchor_search_join(search, other, *k);
}

void anchor_search_share(MPI_Comm comm, anchor_search *search, int k) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Op join = MPI_OP_NULL;
    MPI_Type_contiguous(sizeof *search, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(join_for_mpi, true, &join);
    MPI_Allreduce(MPI_IN_PLACE, search, k, type, join, comm);
    MPI_Op_free(&join);
    MPI_Type_free(&type);
}

int64_t anchor_row(const anchor_search *component) {
    bool found = component->own_weight > 0 &&
                 component->own_weight >= OWN_LEAST_WEIGHT * component->heaviest;
    return found ? component->own_row : -1;
}

bool components_are_unique(const anchor_search *documents, const anchor_search *terms, int k) {
    for (int c = 0; c < k; c++)
        if (anchor_row(&documents[c]) < 0 || anchor_row(&terms[c]) < 0)
            return false;
    return true;
}
