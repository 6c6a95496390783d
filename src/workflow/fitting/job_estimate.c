#include "workflow/fitting/job_estimate.h"

#include "comm/collective.h"
#include "io/hdf5/h5.h"
#include "io/reading/keys.h"

#include <math.h>
#include <stdio.h>

double name_list_bytes(const name_list *names) {
    return (double)names->bytes + (double)names->count * sizeof *names->starts;
}

double saved_name_bytes(MPI_Comm comm, int64_t rows, name_lengths own_rows,
                        const name_list *column_names) {
    return h5_name_bytes(rows, all_name_lengths(comm, own_rows)) +
           h5_name_bytes(column_names->count, names_lengths(column_names));
}

matrix_profile profile_of(const matrix_description *d) {
    const loader *in = &d->stream.in;
    matrix_profile x = {in->rows,
                        d->stream.plan.cols,
                        d->statistics.entries,
                        {d->statistics.row_lengths},
                        d->statistics.wide ? PARNMF_DOUBLE : PARNMF_SINGLE,
                        all_reduce_double(in->comm, (double)in->row_names.name_bytes, MPI_SUM),
                        name_list_bytes(&in->column_names)};
    x.saved_name_bytes =
        saved_name_bytes(in->comm, x.rows, in->row_names.name_lengths, &in->column_names);
    size_t value = d->stream.precision == PARNMF_DOUBLE ? sizeof(double) : sizeof(float);
    int64_t counts = d->stream.genes.count > 0 ? d->stream.entries : 0;
    x.count_bytes =
        all_reduce_double(in->comm, (double)counts * (double)(sizeof(int32_t) + value), MPI_SUM);
    x.lengths[PARNMF_W].counts[0] = (double)(x.rows - d->statistics.filled_rows);
    for (int64_t column = 0; column < x.cols; column++)
        histogram_add(&x.lengths[PARNMF_H], (int64_t)d->statistics.columns.documents[column]);
    return x;
}

static double row_block_bytes(const matrix_profile *x) {
    size_t column = x->cols > INT32_MAX ? sizeof(int64_t) : sizeof(int32_t);
    size_t value = x->precision == PARNMF_DOUBLE ? sizeof(double) : sizeof(float);
    return (double)x->entries * (double)(column + value) + (double)x->rows * sizeof(int64_t);
}

static double bytes_throughout(const matrix_profile *x, int ranks) {
    return IDLE_PROCESS_BYTES + (x->row_name_bytes + x->count_bytes) / ranks + x->column_name_bytes;
}

double reading_bytes(const matrix_profile *x, int ranks) {
    return bytes_throughout(x, ranks) + row_block_bytes(x) / ranks;
}

job_estimate estimate_job(const matrix_profile *x, const parnmf_options *options, int ranks) {
    grid_plan grid = options->grid_rows
                         ? grid_evaluate(x->lengths, options->grid_rows, options->grid_cols)
                         : grid_choose(x->lengths, ranks);
    fit_footprint solver = solver_footprint(x->rows, x->cols, x->entries, &grid, options);
    double laying_out = reading_bytes(x, ranks) + fmax(solver.layout_bytes, x->count_bytes / ranks);
    double fitting = bytes_throughout(x, ranks) + solver.fit_bytes;
    return (job_estimate){grid, fmax(laying_out, fitting), solver.bytes_sent_per_iteration,
                          solver.state_bytes + x->saved_name_bytes};
}

int64_t room_in(double bytes) {
    const double least = 8e6;
    return (int64_t)fmin(fmax(bytes - IDLE_PROCESS_BYTES, least), 1e18);
}

/* The libraries' larger buffers are for a layout and a start, and a pass has neither. */
streaming_estimate estimate_streaming(const matrix_profile *x, const parnmf_options *options,
                                      int ranks, double bytes) {
    enum { PASSING_PROCESS_BYTES = 32000000, LEAST_STEP = 1 << 15 };
    int64_t filled_cols = x->cols - (int64_t)x->lengths[PARNMF_H].counts[0];
    double held = PASSING_PROCESS_BYTES + x->row_name_bytes / ranks + x->column_name_bytes;
    for (int64_t step = room_step_entries(room_in(bytes));; step /= 2) {
        double peak = held + streamed_footprint(x->cols, filled_cols, step, options);
        if (peak <= bytes || step / 2 < LEAST_STEP)
            return (streaming_estimate){step, peak};
    }
}

int fewest_nodes(const matrix_profile *x, const parnmf_options *options, int ranks_per_node,
                 double node_bytes) {
    parnmf_options any_grid = *options;
    any_grid.grid_rows = any_grid.grid_cols = 0;
    /* No bisection: a prime count has only thin grids, and may need more than a lower count. */
    for (int nodes = 1; nodes <= MOST_RANKS / ranks_per_node; nodes += 1 + nodes / 64) {
        job_estimate job = estimate_job(x, &any_grid, nodes * ranks_per_node);
        if (job.peak_bytes * ranks_per_node <= node_bytes)
            return nodes;
    }
    return 0;
}

size_text format_size(double bytes) {
    const char *unit = " kMGTPE";
    for (; bytes >= 999.5 && unit[1]; unit++)
        bytes /= 1000;
    size_text size;
    snprintf(size.text, sizeof size.text, "%.3g %.*sB", bytes, *unit != ' ', unit);
    return size;
}
