/* What a fit will need on some number of ranks, from counts alone. */
#pragma once

#include "io/describe.h"
#include "solver/footprint.h"

enum { MOST_RANKS = 1 << 20 };
enum { IDLE_PROCESS_BYTES = 40000000 }; /* the libraries, and their buffers */

typedef struct {
    int64_t rows, cols, entries;
    length_histogram lengths[2]; /* by parnmf_factor */
    parnmf_precision precision;  /* of the values, as they are read */
    double row_name_bytes;       /* spread over the ranks */
    double column_name_bytes;    /* on every rank */
    double saved_name_bytes;     /* of both axes, padded as in a model */
    double count_bytes;          /* of all genes' counts, if they are kept for marker scores */
} matrix_profile;

double name_list_bytes(const name_list *names);

/* Collective. */
matrix_profile profile_of(const matrix_description *d);

/* Collective. What the names take in a model. */
double saved_name_bytes(MPI_Comm comm, int64_t rows, name_lengths own_rows,
                        const name_list *column_names);

/* What a rank's whole process holds once X has been read. */
double reading_bytes(const matrix_profile *x, int ranks);

typedef struct {
    grid_plan grid;
    double peak_bytes; /* of one rank's whole process */
    double bytes_sent_per_iteration;
    double checkpoint_bytes;
} job_estimate;

/* On the options' grid, or on the best one if they name none. options->threads must be set. */
job_estimate estimate_job(const matrix_profile *x, const parnmf_options *options, int ranks);

/* What a rank that may take so many bytes has for the rows that it reads. */
int64_t room_in(double bytes);

typedef struct {
    int64_t step_entries; /* for its row_block */
    double peak_bytes;    /* of a rank's whole process, once the sample has been fitted */
} streaming_estimate;

/* For a rank that streams X and may take so many bytes. With too few, this is the least it needs.
 */
streaming_estimate estimate_streaming(const matrix_profile *x, const parnmf_options *options,
                                      int ranks, double bytes);

/* The fewest nodes, of `ranks_per_node` ranks and `node_bytes` each, that hold the fit on its best
 * grid; 0 if no number does. */
int fewest_nodes(const matrix_profile *x, const parnmf_options *options, int ranks_per_node,
                 double node_bytes);

/* As "12.3 GB". The text lives as long as the value, so it can be used within a call. */
typedef struct {
    char text[16];
} size_text;

size_text format_size(double bytes);
