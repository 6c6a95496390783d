#include "analysis/identifiability.h"

#include "analysis/row_sums.h"

static void offer(witness *part, double weight, int64_t row) {
    if (weight > part->own_weight || (weight == part->own_weight && row < part->own_row)) {
        part->own_weight = weight;
        part->own_row = row;
    }
}

void witnesses_add(witness *search, int k, range rows, const double *values) {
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
static void witnesses_join(witness *search, const witness *other, int k) {
    for (int c = 0; c < k; c++) {
        if (other[c].heaviest > search[c].heaviest)
            search[c].heaviest = other[c].heaviest;
        offer(&search[c], other[c].own_weight, other[c].own_row);
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature
static void join_for_mpi(void *other, void *search, int *k, MPI_Datatype *type) {
    (void)type;
    witnesses_join(search, other, *k);
}

void witnesses_share(MPI_Comm comm, witness *search, int k) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Op join = MPI_OP_NULL;
    MPI_Type_contiguous(sizeof *search, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(join_for_mpi, true, &join);
    MPI_Allreduce(MPI_IN_PLACE, search, k, type, join, comm);
    MPI_Op_free(&join);
    MPI_Type_free(&type);
}

int64_t witness_row(const witness *part) {
    bool found = part->own_weight > 0 && part->own_weight >= OWN_LEAST_WEIGHT * part->heaviest;
    return found ? part->own_row : -1;
}

bool parts_are_unique(const witness *documents, const witness *terms, int k) {
    for (int c = 0; c < k; c++)
        if (witness_row(&documents[c]) < 0 || witness_row(&terms[c]) < 0)
            return false;
    return true;
}
