#pragma once

#include "workflow/model.h"

/* A model's factors with components that sum to 1, even where the stored ones do not: in a
 * checkpoint, in fixed components, or in another program's /W and /H. It must not be copied once it
 * is set up. */
typedef struct {
    parnmf_model *model;
    factor_source factors[2]; /* by parnmf_factor */
    double *lengths;          /* of the components, as in analysis/shares.h */
    struct scaled_factor {
        factor_source stored;
        double *scales; /* what multiplies each component */
    } scaled[2];
} normalized_model;

/* Collective. */
bool normalize_model(parnmf_job *job, parnmf_model *model, normalized_model *normalized);
void normalized_model_free(normalized_model *normalized);

/* What an export writes: a model of parnmf's own as it is stored, and any other normalized. */
static inline factor_source exported_factor(const normalized_model *m, parnmf_factor which) {
    const model_contents *stored = &m->model->contents;
    return stored->kind != STORED_MODEL ? m->factors[which]
           : which == PARNMF_W          ? stored->w
                                        : stored->h;
}

/* From the attributes of a model or the identity of a sweep. NULL if it has no name. */
static inline const char *component_name(const json_t *attributes, int component) {
    const json_t *names = json_object_get(attributes, "component_names");
    const char *name = json_string_value(json_array_get(names, (size_t)component));
    return name && *name ? name : NULL;
}

/* Collective. Adds to `attributes` what the weights of new rows need for shares, having no H. */
bool record_lengths(parnmf_job *job, parnmf_model *model, json_t *attributes);
