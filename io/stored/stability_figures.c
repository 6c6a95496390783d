#include "io/stored/stability_figures.h"

#include "comm/collective.h"
#include "io/stored/header.h"

#include <math.h>
#include <stdio.h>

enum { NAME_SIZE = 64 };

/* The real-valued fields of a struct. Files and JSON call them what the struct does. */
typedef struct {
    const char *name;
    size_t offset;
} figure;

#define FIGURE(type, field)                                                                        \
    { #field, offsetof(type, field) }

static const figure k_figures[] = {
    FIGURE(k_summary, stability),       FIGURE(k_summary, heldout_loss),
    FIGURE(k_summary, heldout_error),   FIGURE(k_summary, median_cosine),
    FIGURE(k_summary, share_above_0_9), FIGURE(k_summary, share_below_0_5),
    FIGURE(k_summary, silhouette),      FIGURE(k_summary, min_silhouette),
    FIGURE(k_summary, weight_spread),   FIGURE(k_summary, best_error),
    FIGURE(k_summary, median_error),    FIGURE(k_summary, worst_error)};

static const figure component_figures[] = {
    FIGURE(component_stability, share),      FIGURE(component_stability, mean_cosine),
    FIGURE(component_stability, min_cosine), FIGURE(component_stability, silhouette),
    FIGURE(component_stability, found),      FIGURE(component_stability, weight_spread)};

static double get_figure(const void *owner, const figure *f) {
    return *(const double *)((const char *)owner + f->offset);
}

static void set_figure(void *owner, const figure *f, double value) {
    *(double *)((char *)owner + f->offset) = value;
}

json_t *real_or_null(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *with_figures(json_t *object, const void *owner, const figure *figures, int count) {
    for (int i = 0; i < count; i++)
        json_object_set_new(object, figures[i].name, real_or_null(get_figure(owner, &figures[i])));
    return object;
}

json_t *k_summary_json(const k_summary *at) {
    json_t *object = json_pack("{si ss si si}", "k", at->k, "verdict", verdict_names[at->verdict],
                               "best_restart", at->best_restart, "unconverged", at->unconverged);
    return with_figures(object, at, k_figures, LENGTH_OF(k_figures));
}

json_t *component_stability_json(const component_stability *component) {
    return with_figures(json_object(), component, component_figures, LENGTH_OF(component_figures));
}

bool k_summary_from_json(json_t *object, k_summary *at) {
    int verdict = choice_of(object, "verdict", verdict_names);
    at->verdict = (stability_verdict)verdict;
    for (int i = 0; i < LENGTH_OF(k_figures); i++) {
        const json_t *value = json_object_get(object, k_figures[i].name);
        set_figure(at, &k_figures[i], value ? json_number_value(value) : (double)NAN);
    }
    return verdict >= 0 && json_unpack(object, "{si si}", "best_restart", &at->best_restart,
                                       "unconverged", &at->unconverged) == 0;
}

bool write_component_stability(const h5_file *file, const char *group, int k,
                               const component_stability *components, parnmf_error *error) {
    SCOPED double *values = allocate(k, sizeof *values, error);
    for (int i = 0; i < LENGTH_OF(component_figures) && agree(file->comm, error); i++) {
        for (int c = 0; c < k; c++)
            values[c] = get_figure(&components[c], &component_figures[i]);
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%s/%s", group, component_figures[i].name);
        h5_write_whole(file, name, H5T_NATIVE_DOUBLE, k, H5_VECTOR, values, error);
    }
    return !failed(error);
}

bool read_component_stability(const h5_file *file, const char *group, int k,
                              component_stability *components, parnmf_error *error) {
    for (int i = 0; i < LENGTH_OF(component_figures); i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%s/%s", group, component_figures[i].name);
        SCOPED double *values = h5_read_whole(file, name, H5T_NATIVE_DOUBLE, k, error);
        for (int c = 0; values && c < k; c++)
            set_figure(&components[c], &component_figures[i], values[c]);
    }
    return !failed(error);
}
