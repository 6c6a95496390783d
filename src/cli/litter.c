#include "cli/litter.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const output *_Atomic watched;

void remove_litter(void) {
    const output *out = atomic_exchange(&watched, NULL);
    if (out && out->locked) {
        unlink(out->temporary);
        unlink(out->lock_path);
    }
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
    watched = out;
    handle_if_unhandled(SIGTERM);
    handle_if_unhandled(SIGINT);
}
