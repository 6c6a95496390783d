/* After Guo and Holy (2024): two components make a matrix of rank two, and its best stand-in of
 * rank one is known in closed form. Merging, unlike dropping, also mends a topic that was split in
 * two. */
#include "solver/start/merging.h"

#include "base/random.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    int components[2];
    double loss;                     /* the square of the pair's second singular value */
    double w_shares[2], h_shares[2]; /* of the two, in the merged component */
} merger;

typedef struct {
    double first, second, cross;
} pair_gram;

/* Weights from least squares may be negative, but those of a fit will not be. */
static pair_gram gram_of_pair(const double *gram, int64_t stride, int i, int j) {
    return (pair_gram){gram[i * stride + i], gram[j * stride + j], fmax(gram[i * stride + j], 0)};
}

/* The first keeps its h, and its w takes over what that can explain of the second. */
static merger plan_absorption(pair_gram w, pair_gram h, int i, int j) {
    double along = h.first > 0 ? h.cross / h.first : 0;
    return (merger){{i, j}, w.second * (h.second - along * h.cross), {1, along}, {1, 0}};
}

/* The squared singular values are the eigenvalues of the product m of the pair's Gram matrices. */
static merger plan_merger(const component_set *set, int i, int j) {
    pair_gram w = gram_of_pair(set->w_gram, set->stride, i, j);
    pair_gram h = gram_of_pair(set->h_gram, set->stride, i, j);
    if (i < set->known)
        return plan_absorption(w, h, i, j);
    double m[2][2] = {
        {w.first * h.first + w.cross * h.cross, w.first * h.cross + w.cross * h.second},
        {w.cross * h.first + w.second * h.cross, w.second * h.second + w.cross * h.cross}};
    double half_gap = (m[0][0] - m[1][1]) / 2, root = sqrt(half_gap * half_gap + m[0][1] * m[1][0]);
    double a = half_gap >= 0 ? root + half_gap : m[0][1];
    double b = half_gap >= 0 ? m[1][0] : root - half_gap;
    double total = a + b;
    a = total > 0 ? a / total : 1;
    b = 1 - a;
    double along[2] = {h.first * a + h.cross * b, h.cross * a + h.second * b};
    double squares = fmax(along[0] * a + along[1] * b, 0x1p-1000);
    return (merger){
        {i, j}, (m[0][0] + m[1][1]) / 2 - root, {along[0] / squares, along[1] / squares}, {a, b}};
}

static merger cheapest_merger(const component_set *set, int left, uint64_t key) {
    merger best = {{0, left - 1}, HUGE_VAL, {1, 0}, {1, 0}};
    for (int j = set->known; j < left; j++)
        for (int i = 0; i < j; i++) {
            merger m = plan_merger(set, i, j);
            m.loss *= jitter(key, (int64_t)j * set->count + i);
            best = m.loss < best.loss ? m : best;
        }
    return best;
}

/* Of `left` items that lie `step` apart, the first of the pair becomes their blend, and the last
 * takes the place of the second. */
static void merge_items(double *items, int64_t step, int left, const int pair[2],
                        const double shares[2]) {
    double *first = items + pair[0] * step, *second = items + pair[1] * step;
    *first = shares[0] * *first + shares[1] * *second;
    *second = items[(left - 1) * step];
    items[(left - 1) * step] = 0;
}

static void merge_in_gram(double *gram, int64_t stride, int left, const int pair[2],
                          const double shares[2]) {
    for (int64_t row = 0; row < left; row++)
        merge_items(gram + row * stride, 1, left, pair, shares);
    for (int column = 0; column < left; column++)
        merge_items(gram + column, stride, left, pair, shares);
}

static void record_merger(const component_set *set, int left, const merger *m) {
    for (int c = 0; c < set->count; c++) {
        int *target = &set->targets[c], member = *target == m->components[1];
        if (*target == m->components[member]) {
            set->w_shares[c] *= m->w_shares[member];
            set->h_shares[c] *= m->h_shares[member];
            *target = m->components[0];
        } else if (*target == left - 1) {
            *target = m->components[1];
        }
    }
}

/* The component whose weights overlap most with those of all others. */
static int find_background(const component_set *set, int left) {
    const double *gram = set->background.w_gram;
    int64_t stride = set->stride;
    int found = left - 1;
    double most = 0;
    for (int j = set->known; j < left; j++) {
        double overlap = 0;
        for (int i = set->known; i < left; i++) {
            pair_gram w = gram_of_pair(gram, stride, i, j);
            overlap += w.cross > 0 ? w.cross * w.cross / (w.first * w.second) : 0;
        }
        found = overlap > most ? j : found;
        most = fmax(most, overlap);
    }
    return found;
}

/* Finds the shares a >= 0 that minimize |w_j - sum of a[i] w_i|^2 |h_j|^2, by coordinate descent,
 * and returns that loss. */
static double plan_sharing(const component_set *set, int left, int j) {
    enum { SWEEPS = 10 };
    const double *gram = set->background.w_gram, *with_j = gram + (int64_t)j * set->stride;
    double *shares = set->background.shares, residual = with_j[j];
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int i = set->known; i < left; i++) {
            const double *with_i = gram + (int64_t)i * set->stride;
            if (i == j || with_i[i] <= 0)
                continue;
            double descent = with_j[i];
            for (int d = set->known; d < left; d++)
                descent -= with_i[d] * shares[d];
            double step = fmax(descent / with_i[i], -shares[i]);
            shares[i] += step;
            residual -= step * (2 * descent - step * with_i[i]);
        }
    return residual * set->background.h_gram[(int64_t)j * set->stride + j];
}

static bool share_background(const component_set *set, int k, double loss_to_beat) {
    int j = find_background(set, k + 1);
    double *shares = set->background.shares;
    /* The next update of W wins back over half of that loss, and little of a merger's. */
    if (0.4 * plan_sharing(set, k + 1, j) >= loss_to_beat) {
        memset(shares, 0, (size_t)k * sizeof *shares);
        return false;
    }
    shares[j] = shares[k];
    for (int *target = set->targets; target < set->targets + set->count; target++)
        *target = *target == j ? k : *target == k ? j : *target;
    return true;
}

void merge_components(component_set set, int k, uint64_t key) {
    for (int c = 0; set.targets && c < set.count; c++) {
        set.targets[c] = c;
        set.w_shares[c] = set.h_shares[c] = 1;
    }
    for (int left = set.count; left > k; left--) {
        merger m = cheapest_merger(&set, left, key);
        if (left == k + 1 && set.background.shares && share_background(&set, k, m.loss))
            return;
        if (set.targets)
            record_merger(&set, left, &m);
        merge_in_gram(set.w_gram, set.stride, left, m.components, m.w_shares);
        merge_in_gram(set.h_gram, set.stride, left, m.components, m.h_shares);
        if (set.background.shares && set.background.w_gram != set.w_gram) {
            merge_in_gram(set.background.w_gram, set.stride, left, m.components, m.w_shares);
            merge_in_gram(set.background.h_gram, set.stride, left, m.components, m.h_shares);
        }
        for (int64_t row = 0; row < set.n; row++)
            merge_items(set.components + row * set.stride, 1, left, m.components, m.h_shares);
    }
}
