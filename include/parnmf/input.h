/* What parnmf reads: files, a matrix in memory, or texts in memory. */
#ifndef PARNMF_INPUT_H
#define PARNMF_INPUT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* This rank's rows of X, which may be none. The ranks' blocks are stacked in rank order. Set one
 * of each pair of arrays. Columns count from 0 and come in any order; duplicates are summed. */
typedef struct {
    int64_t rows;
    int64_t cols;
    const int64_t *offsets; /* rows + 1 of them, from 0 */
    const int32_t *columns32;
    const int64_t *columns64;
    const float *values32;
    const double *values64;
} parnmf_csr;

/* This rank's rows of X as an array: X[i][j] is values[i * row_step + j * col_step]. Set one of the
 * two arrays. */
typedef struct {
    int64_t rows, cols;
    int64_t row_step, col_step; /* in elements; they may be negative */
    const float *values32;
    const double *values64;
} parnmf_dense;

/* A document in UTF-8. It is copied before the reader is called again. */
typedef struct {
    const char *text; /* need not be terminated */
    size_t length;
    const char *name; /* terminated; NULL if no text has a name */

    /* Its value of each field that the option `group_by` names; NULL where it has none. */
    const char *const *groups;
} parnmf_text;

/* Gives this rank's next text. Returns 1 for a text, 0 at the end, and -1 on failure. It is called
 * on the caller's thread only, and not again after it has returned 0 or -1. */
typedef int (*parnmf_text_reader)(parnmf_text *next, void *context);

/* Set exactly one source, the same one on every rank, and leave the rest zero. Every rank names the
 * same files. In memory, each rank gives its own rows, and keeps them unless X is transposed. */
typedef struct {
    int path_count;
    const char *const *paths; /* shards, which are stacked in this order */
    const parnmf_csr *csr;
    const parnmf_csr *csc; /* the CSR form of the transpose of this rank's rows */
    const parnmf_dense *dense;
    parnmf_text_reader read_text;
    void *text_context;
    struct parnmf_matrix *matrix; /* from parnmf_run_read */

    /* For a matrix in memory, in UTF-8; or NULL. */
    const char *const *row_names;    /* of this rank's rows */
    const char *const *column_names; /* all of them, on every rank */
    const char *const *column_ids;   /* likewise: gene IDs, by which named columns are matched */
    const char *const *column_types; /* likewise: what the option `feature_type` chooses by */
    const char *const *groups;       /* as a text's, for one of this rank's rows after another */
} parnmf_input;

#ifdef __cplusplus
}
#endif

#endif
