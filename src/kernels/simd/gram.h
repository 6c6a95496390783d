/* Products of a tall dense factor with itself and with a small square. */
#pragma once

#include "vector.h"

enum {
    GRAM_ROWS = 96, /* summed in the working precision before they are added in double */
    GRAM_COMPONENTS = VECTOR_BYTES == 64 ? 8
                      : LANES < 4        ? LANES
                                         : 4, /* what the registers hold */
    GRAM_VECTORS = 3,
    ROTATE_ROWS = 8
};

/* gram[c][j] += sum over rows of row[c] row[j], for GRAM_COMPONENTS values of c from `component`
 * on, and the j in `vectors` vectors from `column` on. */
UNROLLED void gram_patch(const vector *rows, int64_t count, int64_t width, int64_t component,
                         int64_t column, double *gram, int vectors) {
    vector sums[GRAM_COMPONENTS][GRAM_VECTORS] = {0};
    for (const vector *row = rows; row < rows + count * width; row += width) {
        __builtin_prefetch(row + count * width + component / LANES); /* the rows that come next */
        FOR_UNROLLED (int p = 0; p < GRAM_COMPONENTS; p++)
            FOR_UNROLLED (int v = 0; v < vectors; v++)
                sums[p][v] += ((const real *)row)[component + p] * row[column + v];
    }
    FOR_UNROLLED (int p = 0; p < GRAM_COMPONENTS; p++)
        FOR_UNROLLED (int v = 0; v < vectors; v++)
            add_widened(gram + ((component + p) * width + column + v) * LANES, sums[p][v]);
}

/* Adds the lower triangle, for the first k components. */
static void add_gram(const vector *rows, int64_t count, int width, int k, double *gram) {
    for (int component = 0; component < k; component += GRAM_COMPONENTS) {
        int columns = component / LANES + 1, column = 0;
        for (; column + GRAM_VECTORS <= columns; column += GRAM_VECTORS)
            gram_patch(rows, count, width, component, column, gram, GRAM_VECTORS);
        if (columns - column == 2)
            gram_patch(rows, count, width, component, column, gram, 2);
        if (columns - column == 1)
            gram_patch(rows, count, width, component, column, gram, 1);
    }
}

/* ROTATE_ROWS rows times the square `matrix`, into `out`. */
static void rotate_rows(const vector *rows, int width, const vector *matrix, vector *out) {
    int stride = width * LANES;
    for (int v = 0; v < width; v++) {
        vector sums[ROTATE_ROWS] = {0};
        for (int j = 0; j < stride; j++)
            FOR_UNROLLED (int i = 0; i < ROTATE_ROWS; i++)
                sums[i] += ((const real *)rows)[i * stride + j] * matrix[j * width + v];
        FOR_UNROLLED (int i = 0; i < ROTATE_ROWS; i++)
            out[i * width + v] = sums[i];
    }
}
