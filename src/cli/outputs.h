/* A command's outputs. None replaces a file that the command reads, and their hidden files are
 * removed if TERM or INT ends the process. `SCOPED_BY(release_output) output out = {0}`. */
#pragma once

#include "cli/session.h"
#include "io/input.h"

/* Collective. Opens an output that is none of the session's operands, nor a file that `reading`
 * names, unless that is NULL. It may exist only with `replace`. */
bool claim_output(session *s, const char *path, bool replace, const input_options *reading,
                  output *out);

/* Collective. Refuses a path to be written that is an operand, or a file that `reading` names. */
bool protect_inputs(session *s, const input_options *reading, const output *out);

/* In any case, and without its dot. */
bool is_named_as(const char *path, const char *extension);

/* The path's extension, if other programs would take it for a format of theirs; or NULL. */
const char *foreign_extension(const char *path);

/* Refuses such a name, unless that is the extension of what is written. */
bool check_output_name(const output *out, const char *own, parnmf_error *error);

/* Accepts {0}. */
void release_output(output *out);

/* A folder to remove after the outputs, if that leaves it empty; or NULL for none. */
void remove_folder_on_signal(const char *path);

/* For a signal handler of the caller's own, which claim_output leaves in place. */
void remove_litter(void);
