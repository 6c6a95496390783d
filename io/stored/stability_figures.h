/* The figures of a sweep's k and of its components, under their names in files and JSON. */
#pragma once

#include "base/sweep_summary.h"
#include "io/hdf5/h5.h"

/* New values, in which NaN becomes null. That of a k is without its components. */
json_t *real_or_null(double value);
json_t *component_stability_json(const component_stability *component);
json_t *k_summary_json(const k_summary *at);

/* Fills all but k, the components and their cosines. False if the object is no summary. */
bool k_summary_from_json(json_t *object, k_summary *at);

/* Collective. Writes each field of component_stability as an array in `group`. */
bool write_component_stability(const h5_file *file, const char *group, int k,
                               const component_stability *components, parnmf_error *error);

/* Local. Reads them back. */
bool read_component_stability(const h5_file *file, const char *group, int k,
                              component_stability *components, parnmf_error *error);
