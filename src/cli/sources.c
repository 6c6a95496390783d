#include "cli/sources.h"

#include "base/memory.h"
#include "cli/user_text.h"
#include "comm/collective.h"
#include "io/output.h"
#include "io/stored/header.h"

json_t *operands_json(const session *s, int first) {
    json_t *paths = json_array();
    for (int i = first; i < s->operand_count; i++)
        json_array_append_new(paths, json_text(s->operands[i]));
    return paths;
}

/* What is wrong with the file is for the command to say. */
json_t *recorded_inputs(const session *s) {
    json_auto_t *header = header_peek(s->operands[0]);
    json_t *inputs = json_object_get(header, "inputs");
    return json_is_array(inputs) ? json_incref(inputs) : json_array();
}

/* They are stored as they were typed, so they are sought from here and from beside the result. */
bool protect_sources(session *s, const char *path) {
    json_auto_t *inputs = s->rank == 0 ? recorded_inputs(s) : NULL;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *input = json_string_value(json_array_get(inputs, i));
        SCOPED char *beside = input ? path_beside(s->operands[0], input, &s->error) : NULL;
        check_not_input(path, input, &s->error);
        check_not_input(path, beside, &s->error);
    }
    return agree(s->comm, &s->error);
}
