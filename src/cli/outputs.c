#include "cli/outputs.h"

#include "base/memory.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MOST_OUTPUTS = 8 };
static const output *_Atomic watched[MOST_OUTPUTS];
static const char *_Atomic watched_folder;

void remove_litter(void) {
    for (int i = 0; i < MOST_OUTPUTS; i++) {
        const output *out = atomic_exchange(&watched[i], NULL);
        if (out && out->locked) {
            unlink(out->temporary);
            unlink(out->lock_path);
        }
    }
    const char *folder = atomic_exchange(&watched_folder, NULL);
    if (folder)
        rmdir(folder);
}

static void remove_and_end(int number) {
    remove_litter();
    raise(number); /* its action is the default again */
}

static void handle_if_unhandled(int number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
        action = (struct sigaction){.sa_handler = remove_and_end, .sa_flags = (int)SA_RESETHAND};
        sigaction(number, &action, NULL);
    }
}

/* Puts `next` in the place of `previous`. Either may be NULL, a free place. */
static void replace_watched(const output *previous, const output *next) {
    for (int i = 0; i < MOST_OUTPUTS; i++)
        if (watched[i] == previous) {
            watched[i] = next;
            return;
        }
}

bool claim_output(session *s, const char *path, bool replace, const input_options *reading,
                  output *out) {
    if (!output_open(s->comm, path, replace, s->operand_count, s->operands, out, &s->error))
        return false;
    replace_watched(NULL, out);
    handle_if_unhandled(SIGTERM);
    handle_if_unhandled(SIGINT);
    return !reading || input_protect(reading, out, &s->error);
}

bool protect_inputs(session *s, const input_options *reading, const output *out) {
    for (int i = 0; i < s->operand_count; i++)
        output_protect(out, s->operands[i], &s->error);
    return input_protect(reading, out, &s->error);
}

bool is_named_as(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

const char *foreign_extension(const char *path) {
    static const char *const extensions[] = {"h5ad", "csv", "tsv", "xlsx",
                                             "json", "npz", "mtx", "html"};
    for (int i = 0; i < LENGTH_OF(extensions); i++)
        if (is_named_as(path, extensions[i]))
            return extensions[i];
    return NULL;
}

bool check_output_name(const output *out, const char *own, parnmf_error *error) {
    const char *extension = foreign_extension(out->path);
    const char *advice = "; 'parnmf export' makes tables or an .h5ad of a model";
    return !extension || strcmp(extension, own) == 0 ||
           fail(error, PARNMF_BAD_ARGUMENT, "%s would not be a .%s file, so name it .%s%s",
                out->path, extension, own, strcmp(own, "h5") == 0 ? advice : "");
}

void remove_folder_on_signal(const char *path) {
    watched_folder = path;
}

void release_output(output *out) {
    replace_watched(out, NULL);
    output_close(out);
}
