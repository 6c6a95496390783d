/* Topics as a table for the terminal. */
#pragma once

#include "cli/session.h"

/* Prints an object from describe_model_topics, as the readable result. */
void print_topic_table(const session *s, const json_t *described);
