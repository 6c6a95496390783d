#include "analysis/assignment.h"

#include "base/memory.h"

#include <math.h>

enum { NONE = -1 };

/* Rows pay for columns. Every placed row holds a column with the best similarity less price. */
typedef struct {
    double price;
    int owner;
    double regret; /* what the rows on the cheapest path to this column would give up */
    int previous;  /* the column before it on that path */
    bool reached;
} column_state;

/* Offers paths on through `row`, whose worth is `worth`, and returns the nearest open column. */
static int extend_paths(int k, const double *row, double worth, int via, column_state *columns) {
    int nearest = NONE;
    for (int c = 0; c < k; c++) {
        column_state *column = &columns[c];
        if (column->reached)
            continue;
        double regret = worth - (row[c] - column->price);
        if (regret < column->regret) {
            column->regret = regret;
            column->previous = via;
        }
        if (nearest == NONE || column->regret < columns[nearest].regret)
            nearest = c;
    }
    return nearest;
}

/* Dijkstra's search from a new row, through the owners of columns, to a column with no owner. */
static int find_free_column(int k, const double *similarity, int row, column_state *columns) {
    for (int c = 0; c < k; c++)
        columns[c] = (column_state){columns[c].price, columns[c].owner, INFINITY, NONE, false};
    int end = extend_paths(k, similarity + (int64_t)row * k, 0, NONE, columns);
    while (columns[end].owner != NONE) {
        columns[end].reached = true;
        const double *owner = similarity + (int64_t)columns[end].owner * k;
        double worth = columns[end].regret + owner[end] - columns[end].price;
        end = extend_paths(k, owner, worth, end, columns);
    }
    return end;
}

static void place_row(int k, const double *similarity, int row, column_state *columns) {
    int end = find_free_column(k, similarity, row, columns);
    for (int c = 0; c < k; c++)
        if (columns[c].reached)
            columns[c].price += columns[end].regret - columns[c].regret;
    for (int c = end; c != NONE; c = columns[c].previous)
        columns[c].owner = columns[c].previous == NONE ? row : columns[columns[c].previous].owner;
}

bool best_assignment(int k, const double *similarity, int *column_of_row, parnmf_error *error) {
    SCOPED column_state *columns = allocate(k, sizeof *columns, error);
    if (!columns)
        return false;
    for (int c = 0; c < k; c++)
        columns[c] = (column_state){.owner = NONE};
    for (int row = 0; row < k; row++)
        place_row(k, similarity, row, columns);
    for (int c = 0; c < k; c++)
        column_of_row[columns[c].owner] = c;
    return true;
}
