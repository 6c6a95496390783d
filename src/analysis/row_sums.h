/* Reductions over a row's k weights. Each keeps several partial results, since a single chain of
 * additions would take longer than reading the row from its file. */
#pragma once

enum { ROW_LANES = 8 };

static inline double row_total(const double *row, int k) {
    double lanes[ROW_LANES] = {0}, total = 0;
    int c = 0;
    for (; c + ROW_LANES <= k; c += ROW_LANES)
        for (int lane = 0; lane < ROW_LANES; lane++)
            lanes[lane] += row[c + lane];
    for (; c < k; c++)
        total += row[c];
    for (int lane = 0; lane < ROW_LANES; lane++)
        total += lanes[lane];
    return total;
}

static inline double larger(double a, double b) {
    return a > b ? a : b;
}

static inline double row_heaviest(const double *row, int k) {
    double lanes[ROW_LANES] = {0}, heaviest = 0;
    int c = 0;
    for (; c + ROW_LANES <= k; c += ROW_LANES)
        for (int lane = 0; lane < ROW_LANES; lane++)
            lanes[lane] = larger(lanes[lane], row[c + lane]);
    for (; c < k; c++)
        heaviest = larger(heaviest, row[c]);
    for (int lane = 0; lane < ROW_LANES; lane++)
        heaviest = larger(heaviest, lanes[lane]);
    return heaviest;
}
