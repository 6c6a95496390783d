#include "cli/print.h"

#include <string.h>

enum { LABEL_WIDTH = 26 };

static const char *plural(double count) {
    return count == 1 ? "" : "s";
}

static void print_model_line(const program *p, const json_t *model) {
    printf("Model           %s: %.0f x %.0f, k = %.0f\n", p->output, number(model, "rows"),
           number(model, "cols"), number(model, "k"));
}

static void print_emptied_rows(const json_t *model) {
    if (number(model, "emptied_rows") > 0)
        printf("Emptied rows    %.0f: the preparation left them no terms, so their weights are 0\n",
               number(model, "emptied_rows"));
}

static void print_loss(const json_t *model, bool with_share) {
    double error = number(model, "relative_error");
    bool is_kl = strcmp(text(model, "loss_function"), "kl") == 0;
    if (is_kl)
        printf("KL divergence   %.9g\n", number(model, "loss"));
    printf("Relative error  %.6g", error);
    if (with_share && !is_kl)
        printf(" (W H explains %.4g%% of the sum of squares)", 100 * (1 - error * error));
    putchar('\n');
}

static void print_phases(const json_t *seconds) {
    const char *phase = NULL, *separator = "Seconds         ";
    const json_t *spent = NULL;
    json_object_foreach((json_t *)seconds, phase, spent) {
        if (json_number_value(spent) > 0) {
            printf("%s%s %.2f", separator, phase, json_number_value(spent));
            separator = ", ";
        }
    }
    putchar('\n');
}

void print_fit(const program *p, const json_t *result) {
    double iterations = number(result, "iterations"), k = number(result, "k");
    print_model_line(p, result);
    if (has(result, "earlier_rows"))
        printf("Updated         after %.0f earlier row%s, with %.0f new term%s\n",
               number(result, "earlier_rows"), plural(number(result, "earlier_rows")),
               number(result, "new_terms"), plural(number(result, "new_terms")));
    print_emptied_rows(result);
    if (strcmp(text(result, "stop_reason"), "converged") == 0)
        printf("Stopped         converged after %.0f iteration%s (--tol %g)\n", iterations,
               plural(iterations), number(result, "tol"));
    else
        printf("Stopped         at --max-iter %.0f%s\n", number(result, "max_iter"),
               number(result, "tol") > 0 ? ", before it converged" : "");
    print_loss(result, true);
    if (has(result, "svd_bound_converged"))
        printf("SVD bound       %.6g (no matrix of rank %.0f has a smaller error)\n",
               number(result, "svd_bound"), k);
    else if (has(result, "svd_bound"))
        printf("SVD estimate    %.6g (not converged, so the true bound may be lower)\n",
               number(result, "svd_bound"));
    if (number(result, "dead_parts") > 0)
        printf("Dead components %.0f of %.0f, last in the model, with no weight in W\n",
               number(result, "dead_parts"), k);
    double ranks = number(result, "ranks"), threads = number(result, "threads");
    printf("Ran on          %.0f rank%s (grid %s) of %.0f thread%s, %s kernels\n", ranks,
           plural(ranks), text(result, "grid"), threads, plural(threads), text(result, "kernels"));
    print_phases(json_object_get(result, "seconds"));
}

void print_transform(const program *p, const json_t *result) {
    printf("Weights         %s: %.0f x %.0f\n", p->output, number(result, "rows"),
           number(result, "k"));
    printf("Columns         matched %.0f of the model's %.0f\n", number(result, "matched_columns"),
           number(result, "cols"));
    print_emptied_rows(result);
    print_loss(result, false);
    if (number(result, "unconverged_rows") > 0)
        printf("Not converged   %.0f rows, at --max-iter %.0f\n",
               number(result, "unconverged_rows"), number(result, "max_iter"));
}

void print_consensus(const program *p, const json_t *result) {
    print_model_line(p, result);
    print_emptied_rows(result);
    printf("Restarts        %.0f: %s\n", number(result, "restarts"), text(result, "verdict"));
    printf("Relative error  %.6g (the best restart's was %.6g)\n", number(result, "relative_error"),
           number(result, "best_restart_error"));
}

/* Of a report or an export. */
void print_written(const program *p, const json_t *result) {
    const json_t *tables = json_object_get(result, "tables");
    printf("Wrote %s", p->output);
    for (size_t i = 0; i < json_array_size(tables); i++)
        printf("%s %s", i ? "," : ":", json_string_value(json_array_get(tables, i)));
    putchar('\n');
}

void print_plan(const program *p, const json_t *result) {
    (void)p;
    printf("%s\n%s", text(result, "summary"), text(result, "sbatch"));
}

void print_generate(const program *p, const json_t *result) {
    printf("%s: %.0f x %.0f, %.0f non-zeros, %.0f planted topic%s\n", p->output,
           number(result, "rows"), number(result, "cols"), number(result, "nnz"),
           number(result, "k"), plural(number(result, "k")));
}

static void print_value(const json_t *value) {
    const char *key = NULL, *separator = "";
    const json_t *member = NULL;
    if (json_is_string(value))
        parnmf_write_visible(stdout, json_string_value(value));
    else if (json_is_integer(value))
        printf("%lld", json_integer_value(value));
    else if (json_is_real(value))
        printf("%.10g", json_real_value(value));
    else if (json_is_boolean(value))
        printf("%s", json_is_true(value) ? "yes" : "no");
    else if (json_array_size(value) + json_object_size(value) == 0)
        printf("none");
    for (size_t i = 0; i < json_array_size(value); i++, separator = ", ") {
        printf("%s", separator);
        print_value(json_array_get(value, i));
    }
    json_object_foreach((json_t *)value, key, member) {
        printf("%s", separator);
        parnmf_write_visible(stdout, key);
        printf(": ");
        print_value(member);
        separator = "; ";
    }
}

static void print_description(const json_t *description) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach((json_t *)description, key, value) {
        int width = parnmf_write_visible(stdout, key);
        printf("%*s", width < LABEL_WIDTH ? LABEL_WIDTH - width : 1, "");
        print_value(value);
        putchar('\n');
    }
}

void print_info(const program *p, const json_t *result) {
    const json_t *files = has(result, "file") ? NULL : json_object_get(result, "files");
    (void)p;
    if (!files)
        print_description(result);
    for (size_t i = 0; i < json_array_size(files); i++) {
        printf("%s", i ? "\n" : "");
        print_description(json_array_get(files, i));
    }
}
