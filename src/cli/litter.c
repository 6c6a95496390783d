#include "cli/litter.h"

#include <signal.h>
#include <stdatomic.h>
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

void remove_on_signal(const output *out) {
    int free_place = 0;
    while (free_place < MOST_OUTPUTS - 1 && watched[free_place])
        free_place++;
    watched[free_place] = out;
    for (int i = 0; !out && i < MOST_OUTPUTS; i++)
        watched[i] = NULL;
    handle_if_unhandled(SIGTERM);
    handle_if_unhandled(SIGINT);
}

void remove_folder_on_signal(const char *path) {
    watched_folder = path;
}

void watched_output_close(output *out) {
    remove_on_signal(NULL);
    output_close(out);
}
