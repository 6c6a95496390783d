#include "cli/print.h"

#include <string.h>

static void print_figure(const json_t *at, const char *key, int width, int decimals) {
    if (has(at, key))
        printf("%*.*f", width, decimals, number(at, key));
    else
        printf("%*s", width, "-");
}

static void print_row(const json_t *at, bool suggested) {
    printf("%c%4.0f", suggested ? '*' : ' ', number(at, "k"));
    print_figure(at, "heldout_loss", 10, 4);
    print_figure(at, "heldout_error", 8, 4);
    print_figure(at, "best_error", 10, 4);
    print_figure(at, "stability", 11, 3);
    print_figure(at, "silhouette", 12, 3);
    print_figure(at, "weight_spread", 8, 3);
    print_figure(at, "recurring", 11, 0);
    printf("  %s\n", text(at, "verdict"));
}

void print_sweep(const program *p, const json_t *result) {
    const json_t *ranks = json_object_get(result, "ranks");
    double unconverged = 0;
    (void)p;
    puts("    k  held-out      +-  training  stability  silhouette  spread  recurring  verdict");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *at = json_array_get(ranks, i);
        print_row(at, number(at, "k") == number(result, "suggested_k"));
        unconverged += number(at, "unconverged");
    }
    putchar('\n');
    if (unconverged > 0)
        printf("%.0f of the restarts ended at --max-iter, before they converged.\n", unconverged);
    bool by_prediction =
        has(result, "suggested_k") && strcmp(text(result, "basis"), "recurrence") != 0;
    printf("%s: %s.\n",
           by_prediction          ? "Suggested"
           : has(result, "basis") ? "Advice"
                                  : "No k stands out",
           text(result, "reason"));
}
