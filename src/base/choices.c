#include "base/choices.h"

#include <string.h>

const char *const loss_names[] = {"frobenius", "kl", NULL};
const char *const solver_names[] = {"auto", "hals", "mu", "amu", "newton", NULL};
const char *const missing_names[] = {"none", "absent", "nan", NULL};
const char *const init_names[] = {"auto",     "random",  "nndsvd", "nndsvda",
                                  "nndsvdar", "anchors", NULL};
const char *const precision_names[] = {"single", "double", NULL};
const char *const stop_reason_names[] = {"converged", "max_iter", "interrupted", NULL};

int choice_named(const char *name, const char *const *names) {
    for (int i = 0; name && names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}
