#include "base/ranking.h"

#include <stdlib.h>

static int heavier_first(const void *left, const void *right, void *context) {
    int a = *(const int *)left, b = *(const int *)right;
    const double *weights = context;
    return weights[a] != weights[b] ? (weights[a] < weights[b] ? 1 : -1) : a - b;
}

void order_by_weight(int count, const double *weights, int *order) {
    for (int i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, (size_t)count, sizeof *order, heavier_first, (void *)weights);
}
