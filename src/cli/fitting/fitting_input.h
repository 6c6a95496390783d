/* Reading the matrix for a command that fits it or has its model, and telling it from any other. */
#pragma once

#include "cli/session.h"
#include "io/stored/model.h"

/* The options, with the preparation that suits the loss if the input is raw text. */
input_options reading_for_loss(const input_options *options, parnmf_loss loss);

/* Collective. Reads the session's operands, with raw text prepared to suit the loss, and says what
 * it read. */
bool read_for_fitting(session *s, const input_options *options, parnmf_loss loss, dataset *data);

/* Collective. Reads the operands after the first as the model's own rows were read, into its
 * columns, and counts those that it found. */
bool read_like_model(session *s, const model_file *model, const input_options *options,
                     dataset *data, int64_t *matched);

/* Collective. Adds the matrix's preparation, shape and fingerprints to the description of a job. */
bool identify_dataset(session *s, const dataset *data, json_t *job);
