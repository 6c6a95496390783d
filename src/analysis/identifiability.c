#include "analysis/identifiability.h"

#include "analysis/row_sums.h"
#include "comm/collective.h"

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

typedef struct {
    anchor_search *components;
    int k;
} search_list;

/* Adds what another rank has seen. No split of the rows changes the result. */
static void merge_searches(void *context, void *received) {
    const search_list *own = context;
    const anchor_search *other = received;
    for (int c = 0; c < own->k; c++) {
        own->components[c].heaviest = larger(own->components[c].heaviest, other[c].heaviest);
        offer(&own->components[c], other[c].own_weight, other[c].own_row);
    }
}

bool anchor_search_share(MPI_Comm comm, anchor_search *search, int k, parnmf_error *error) {
    return all_merge(comm, search, k, sizeof *search, merge_searches, &(search_list){search, k},
                     error);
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
