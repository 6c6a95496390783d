#include "cli/sweeping/sweep_run.h"

#include <math.h>

static void print_figure(const session *s, int width, int decimals, double value) {
    if (isnan(value))
        print_result(s, "%*s", width, "-");
    else
        print_result(s, "%*.*f", width, decimals, value);
}

static void print_row(const session *s, const k_summary *at, bool suggested) {
    print_result(s, "%c%4d", suggested ? '*' : ' ', at->k);
    print_figure(s, 10, 4, at->heldout_loss);
    print_figure(s, 8, 4, at->heldout_error);
    print_figure(s, 10, 4, at->best_error);
    print_figure(s, 11, 3, at->stability);
    print_figure(s, 12, 3, at->silhouette);
    print_figure(s, 8, 3, at->weight_spread);
    print_figure(s, 11, 0,
                 at->verdict == VERDICT_UNCHECKED ? (double)NAN : recurring_components(at));
    print_result(s, "  %s\n", verdict_names[at->verdict]);
}

void print_sweep_table(const session *s, const sweep_summary *summary) {
    int unconverged = 0;
    print_result(s, "    k  held-out      +-  training  stability  silhouette  spread  "
                    "recurring  verdict\n");
    for (const k_summary *at = summary->ks; at < summary->ks + summary->count; at++) {
        print_row(s, at, at->k == summary->suggested_k);
        unconverged += at->unconverged;
    }
    print_result(s, "\n");
    if (unconverged > 0)
        print_result(s, "%d of the restarts ended at --max-iter, before they converged.\n",
                     unconverged);
    if (summary->suggested_k)
        print_result(s, "Suggested: %s.\n", summary->reason);
    else
        print_result(s, "No k stands out: %s.\n", summary->reason);
}
