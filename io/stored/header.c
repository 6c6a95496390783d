#include "io/stored/header.h"

#include "comm/collective.h"

#include <unistd.h>

/* By stored_kind. Every earlier version must stay readable: see tests/test_version_1.py. */
static const char *const format_names[] = {"parnmf model",
                                           "parnmf checkpoint",
                                           "parnmf weights",
                                           "parnmf sweep",
                                           "parnmf sweep fit",
                                           "parnmf planted factors",
                                           NULL};
static const int format_versions[] = {1, 2, 1, 2, 1, 1};

json_t *header_with(stored_kind kind, json_t *attributes) {
    json_t *header =
        json_pack("{ss si}", "format", format_names[kind], "format_version", format_versions[kind]);
    if (json_object_update_missing_new(header, attributes) == 0)
        return header;
    json_decref(header);
    return NULL;
}

bool header_write(const h5_file *file, stored_kind kind, json_t *attributes, parnmf_error *error) {
    return h5_write_attributes(file, "/", header_with(kind, attributes), error);
}

stored_kind kind_in_header(const json_t *header) {
    int kind = choice_of(header, "format", format_names);
    return kind < 0 ? STORED_OTHER : (stored_kind)kind;
}

bool header_is_readable(const char *path, const json_t *header, parnmf_error *error) {
    stored_kind kind = kind_in_header(header);
    long long version = json_integer_value(json_object_get(header, "format_version"));
    if (kind == STORED_OTHER && version > 0 && json_object_get(header, "parnmf_version"))
        return fail(error, PARNMF_BAD_INPUT,
                    "%s is damaged, or from a later parnmf: its attribute 'format' is unknown",
                    path);
    return kind == STORED_OTHER || version <= format_versions[kind] ||
           fail(error, PARNMF_BAD_INPUT,
                "%s has format version %lld, but parnmf %s reads only up to version %d", path,
                version, parnmf_version(), format_versions[kind]);
}

json_t *header_read(const h5_file *file, parnmf_error *error) {
    json_auto_t *header = h5_read_attributes(file, "/", error);
    return header_is_readable(file->path, header, error) ? json_incref(header) : NULL;
}

json_t *header_peek(const char *path, parnmf_error *error) {
    parnmf_error cause = {0};
    SCOPED_BY(h5_close) h5_file file = {0};
    h5_open(MPI_COMM_SELF, path, &file, &cause);
    json_t *header = h5_read_attributes(&file, "/", &cause);
    if (is_system_failure(&cause) && access(path, F_OK) == 0)
        pass_on(&cause, error);
    return header;
}

stored_kind kind_of_file(MPI_Comm comm, const char *path, parnmf_error *error) {
    stored_kind kind = STORED_OTHER;
    if (comm_rank(comm) == 0) {
        json_auto_t *header = header_peek(path, error);
        kind = kind_in_header(header);
    }
    broadcast(comm, 0, &kind, 1, sizeof kind);
    return agree(comm, error) ? kind : STORED_OTHER;
}

json_t *job_of(const json_t *header) {
    const char *text = json_string_value(json_object_get(header, "job"));
    return text ? json_loads(text, 0, NULL) : NULL;
}

int choice_of(const json_t *attributes, const char *key, const char *const *names) {
    return choice_named(json_string_value(json_object_get(attributes, key)), names);
}

json_t *json_fingerprint(uint64_t bits) {
    return json_sprintf("%016llx", (unsigned long long)bits);
}
