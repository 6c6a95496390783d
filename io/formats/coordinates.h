/* Lines of `row column value`, counted from 1: the body of Matrix Market and UCI files. */
#pragma once

#include "io/reading/fragment_builder.h"

typedef struct {
    int64_t rows, cols, entries; /* as the header states them */
    bool dense;                  /* an array of values, which only Matrix Market has */
    bool pattern;                /* lines have no value, and stand for 1 */
    int mirror;                  /* 1: symmetric; -1: skew-symmetric; 0: neither */
    bool transposed;             /* the file's columns are the shard's rows */
} coordinate_header;

/* Collective, and begins by agreeing. Reads the rest of the file. */
bool read_coordinates(shard *s, text_file *file, const coordinate_header *header,
                      parnmf_error *error);

/* Checks and adds an entry of the line at `line`, and its mirror image. It counts from 0. */
bool add_coordinate(fragment_builder *builder, const coordinate_header *header, triplet entry,
                    const text_block *block, const char *line, parnmf_error *error);

/* Refuses a body with another number of entries than its header states. */
bool check_entry_count(const char *path, int64_t stated, int64_t found, parnmf_error *error);

/* The next line that is neither blank nor a comment. False at the end and on failure. */
bool next_header_line(text_file *file, text_block *line, parnmf_error *error);

/* The entries that the header states, or 0 if the file has no room for as many. */
int64_t credible_entries(const text_file *file, const coordinate_header *header);

/* As a format's read_size. */
int64_t read_matrix_market_size(shard *s, const char *path, bool transposed, parnmf_error *error);

/* Reads a Matrix Market file as the shard, or as its transpose. */
bool read_matrix_market(shard *s, const char *path, bool transposed, parnmf_error *error);
