#include "base/sweep_summary.h"

#include <stdlib.h>

const char *const verdict_names[] = {"stable and unique", "stable, not shown to be unique",
                                     "not identified",    "unstable",
                                     "unchecked",         NULL};

const char *const basis_names[] = {"held-out loss", "recurrence", NULL};

int recurring_components(const k_summary *at) {
    int count = 0;
    for (int c = 0; c < at->k; c++)
        count += at->components[c].found >= RECURRING_SHARE;
    return count;
}

k_summary *sweep_summary_at(const sweep_summary *summary, int k) {
    for (int i = 0; i < summary->count; i++)
        if (summary->ks[i].k == k)
            return &summary->ks[i];
    return NULL;
}

void sweep_summary_free(sweep_summary *summary) {
    for (int i = 0; summary->ks && i < summary->count; i++) {
        free(summary->ks[i].components);
        free(summary->ks[i].cosines);
        free(summary->ks[i].h);
        free(summary->ks[i].penalty);
    }
    free(summary->ks);
    *summary = (sweep_summary){0};
}
