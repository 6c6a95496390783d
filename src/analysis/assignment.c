#include "analysis/assignment.h"

#include "analysis/row_sums.h"
#include "base/memory.h"

#include <math.h>

enum { NONE = -1 };

/* Jonker and Volgenant's shortest augmenting paths. The dual variables are the prices: each
 * assigned row holds a column at which similarity - price is greatest. Arrays go by column. */
typedef struct {
    int k;
    const double *similarity;
    double *prices;
    int *owners;       /* the row that each is assigned to */
    double *distances; /* the sum of the reduced costs on the shortest path to the column */
    int *previous;     /* the column before it on that path */
    int *unreached;    /* a list of open_count columns, then those that the search has reached */
    int open_count;
} assignment;

/* One step of Dijkstra: relaxes the paths through `row`, whose dual value is `worth`, and takes the
 * nearest column off the list. Among equals, as dead components are, one with no owner ends the
 * search. */
static int reach_next(assignment *m, const double *row, double worth, int via) {
    int nearest = 0;
    double least = INFINITY;
    for (int i = 0; i < m->open_count; i++) {
        int c = m->unreached[i];
        double distance = worth - (row[c] - m->prices[c]);
        if (distance < m->distances[c]) {
            m->distances[c] = distance;
            m->previous[c] = via;
        }
        if (m->distances[c] < least || (m->distances[c] == least && m->owners[c] == NONE)) {
            least = m->distances[c];
            nearest = i;
        }
    }
    int column = m->unreached[nearest];
    m->unreached[nearest] = m->unreached[--m->open_count];
    return m->unreached[m->open_count] = column;
}

/* Dijkstra's search from a new row, through the owners of columns, to a column with no owner. */
static int find_free_column(assignment *m, int row) {
    m->open_count = m->k;
    for (int c = 0; c < m->k; c++) {
        m->distances[c] = INFINITY;
        m->unreached[c] = c;
    }
    int end = reach_next(m, m->similarity + (int64_t)row * m->k, 0, NONE);
    while (m->owners[end] != NONE) {
        const double *owner = m->similarity + (int64_t)m->owners[end] * m->k;
        end = reach_next(m, owner, m->distances[end] + owner[end] - m->prices[end], end);
    }
    return end;
}

static void place_row(assignment *m, int row) {
    int end = find_free_column(m, row);
    for (int i = m->open_count; i < m->k; i++)
        m->prices[m->unreached[i]] += m->distances[end] - m->distances[m->unreached[i]];
    for (int c = end; c != NONE; c = m->previous[c])
        m->owners[c] = m->previous[c] == NONE ? row : m->owners[m->previous[c]];
}

bool best_assignment(int k, const double *similarity, int *column_of_row, parnmf_error *error) {
    SCOPED double *prices = allocate(k, sizeof *prices, error);
    SCOPED double *distances = allocate(k, sizeof *distances, error);
    SCOPED int *owners = allocate(k, sizeof *owners, error);
    SCOPED int *previous = allocate(k, sizeof *previous, error);
    SCOPED int *unreached = allocate(k, sizeof *unreached, error);
    if (!prices || !distances || !owners || !previous || !unreached)
        return false;
    /* Any prices will do to begin with. At its best offer, a column that suits all rows is no
     * longer the first choice of all. */
    for (int c = 0; c < k; c++) {
        owners[c] = NONE;
        prices[c] = similarity[c];
    }
    for (int64_t row = 1; row < k; row++)
        for (int c = 0; c < k; c++)
            prices[c] = larger(prices[c], similarity[row * k + c]);
    assignment m = {k, similarity, prices, owners, distances, previous, unreached};
    for (int row = 0; row < k; row++)
        place_row(&m, row);
    for (int c = 0; c < k; c++)
        column_of_row[owners[c]] = c;
    return true;
}
