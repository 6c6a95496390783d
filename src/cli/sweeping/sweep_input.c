#include "cli/sweeping/sweep_input.h"

#include "cli/commands.h"
#include "cli/fitting/fitting_input.h"
#include "cli/fitting/fitting_options.h"
#include "cli/outputs.h"
#include "cli/sweeping/sweep_run.h"
#include "comm/collective.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The command that made the sweep, parsed again. */
typedef struct {
    session s;
    sweep_settings settings;
    char **words;
    char **paths; /* those that had to be made whole */
    int path_count;
} earlier_command;

static void earlier_command_free(earlier_command *earlier) {
    for (int i = 0; i < earlier->path_count; i++)
        free(earlier->paths[i]);
    free(earlier->paths);
    free(earlier->words);
}

/* A relative path means what it did in the sweep's folder. Failing that, all may have moved. */
static char *seen_from(const char *folder, const char *path, earlier_command *earlier) {
    if (!path || *path == '/')
        return (char *)path;
    char *whole = format_text(&earlier->s.error, "%s/%s", folder, path);
    earlier->paths[earlier->path_count++] = whole;
    return whole && access(whole, F_OK) == 0 ? whole : (char *)path;
}

/* A sweep of parnmf 0.1.0 used only the last list that its command names, as its job shows. */
static void keep_used_lists(const json_t *job, stop_lists *lists) {
    const char *steps = json_string_value(json_object_get(job, "preparation"));
    if (lists->count > 1 && steps && !strstr(steps, " --stop-words "))
        *lists = (stop_lists){1, {lists->sources[lists->count - 1]}};
}

static bool parse_earlier_command(const sweep_file *sweep, earlier_command *earlier) {
    const name_list *stored = &sweep->command;
    session *s = &earlier->s;
    input_options *input = &earlier->settings.input;
    const char **files[] = {&input->vocab, &input->row_names};
    stop_lists *lists = &input->prepare.stop_words;
    int count = (int)stored->count - 1;
    earlier->words = allocate_zeroed(count + 1, sizeof(char *), &s->error);
    earlier->paths = allocate(count + LENGTH_OF(files) + MAX_STOP_LISTS, sizeof(char *), &s->error);
    if (failed(&s->error))
        return false;
    for (int i = 0; i < count; i++)
        earlier->words[i] = stored->text + stored->starts[i + 1];
    bool helped = false;
    if (!parse_options(&sweep_command, count, earlier->words, s, &earlier->settings, &helped))
        return false;
    for (int i = 0; i < LENGTH_OF(files); i++)
        *files[i] = seen_from(names_get(stored, 0), *files[i], earlier);
    keep_used_lists(sweep->job, lists);
    for (int i = 0; i < lists->count; i++)
        lists->sources[i] = seen_from(names_get(stored, 0), lists->sources[i], earlier);
    for (int i = 0; i < s->operand_count; i++)
        s->operands[i] = seen_from(names_get(stored, 0), s->operands[i], earlier);
    return !failed(&s->error);
}

static void choose_files(const session *s, session *reading) {
    if (s->operand_count > 1) {
        reading->operand_count = s->operand_count - 1;
        reading->operands = s->operands + 1;
        return;
    }
    for (int i = 0; i < reading->operand_count; i++)
        if (access(reading->operands[i], F_OK) != 0)
            record_failure(&reading->error, PARNMF_IO_ERROR,
                           "the sweep's input %s: %s; name it after %s, since W is fitted to it",
                           reading->operands[i], strerror(errno), s->operands[0]);
}

static bool read_as_before(session *s, const sweep_file *sweep, const output *out, dataset *data) {
    SCOPED_BY(earlier_command_free) earlier_command earlier = {*s};
    session *reading = &earlier.s;
    if (parse_earlier_command(sweep, &earlier))
        choose_files(s, reading);
    reading->threads = s->threads;
    reading->quiet = s->quiet;
    const input_options *options = &earlier.settings.input;
    if (agree(s->comm, &reading->error) && protect_inputs(reading, options, out))
        read_for_fitting(reading, options, sweep->loss, data);
    s->error = reading->error;
    return !failed(&s->error);
}

bool read_sweep_input(session *s, const sweep_file *sweep, const output *out, dataset *data) {
    json_auto_t *input = json_object();
    if (!read_as_before(s, sweep, out, data) || !identify_dataset(s, data, input))
        return false;
    /* It names files by paths that may have changed. The fingerprints cover its effect. */
    json_object_del(input, "preparation");
    job_difference difference = compare_jobs(sweep->job, input);
    return !*difference.text ||
           fail(&s->error, PARNMF_BAD_INPUT, "the input is not the one that %s was made from: %s",
                s->operands[0], difference.text);
}
