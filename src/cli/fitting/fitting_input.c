#include "cli/fitting/fitting_input.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "cli/reading_options.h"
#include "cli/user_text.h"
#include "comm/collective.h"
#include "io/stored/header.h"

input_options reading_for_loss(const input_options *options, parnmf_loss loss) {
    input_options reading = *options;
    reading.prepare.preset = loss == PARNMF_KL ? TEXT_TOPIC_COUNTS : TEXT_TOPIC_WEIGHTS;
    return reading;
}

bool read_for_fitting(session *s, const input_options *options, parnmf_loss loss, dataset *data) {
    double begun = clock_seconds();
    input_options reading = reading_for_loss(options, loss);
    if (!input_read(s->comm, s->threads,
                    &(parnmf_input){s->operand_count, (const char *const *)s->operands}, &reading,
                    data, &s->error))
        return false;
    const row_block *x = &data->block;
    SCOPED char *prepared = preparation_describe(data->recipe);
    say_notes(s, &data->notes);
    say(s, "Read %lld x %lld with %lld non-zeros in %.2f s%s%s", (long long)x->rows,
        (long long)x->cols, (long long)x->entries, clock_seconds() - begun,
        prepared ? ", prepared by " : "", prepared ? prepared : "");
    return true;
}

bool read_like_model(session *s, const model_file *model, const input_options *options,
                     dataset *data, int64_t *matched) {
    SCOPED_BY(dataset_free) dataset trained = {0};
    model_read_training(model, &trained, &s->error);
    if (!agree(s->comm, &s->error) ||
        !input_read_like(
            s->comm, s->threads,
            &(parnmf_input){s->operand_count - 1, (const char *const *)(s->operands + 1)}, options,
            &trained, data, matched, &s->error))
        return false;
    say_notes(s, &data->notes);
    return true;
}

/* Additive, so that it does not depend on how the names are spread over the ranks. */
static uint64_t hash_names(const name_list *names, int64_t first, uint64_t axis) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < names->count; i++) {
        uint64_t hash = random_key(axis, first + i);
        for (const char *letter = names_get(names, i); *letter; letter++)
            hash = (hash ^ (unsigned char)*letter) * 0x100000001b3U; /* FNV-1a */
        sum += mix_bits(hash);
    }
    return sum;
}

static json_t *names_fingerprint(const dataset *data) {
    uint64_t sum = hash_names(&data->row_names, data->block.first_row, PARNMF_W);
    all_reduce(data->block.comm, &sum, 1, MPI_UINT64_T, MPI_SUM);
    return json_fingerprint(sum + hash_names(&data->column_names, 0, PARNMF_H));
}

/* The members go from the most telling to the least, since the first that differs is named. */
bool identify_dataset(session *s, const dataset *data, json_t *job) {
    const row_block *x = &data->block;
    SCOPED char *prepared = preparation_describe(data->recipe);
    json_t *entries = json_fingerprint(row_block_fingerprint(x, s->threads));
    json_t *input = json_pack(
        "{so sI sI sI so so}", "preparation", json_text(prepared ? prepared : "none"), "rows",
        (json_int_t)x->rows, "cols", (json_int_t)x->cols, "nnz", (json_int_t)x->entries,
        "input_fingerprint", entries, "names_fingerprint", names_fingerprint(data));
    if (json_object_update_new(job, input) != 0)
        record_failure(&s->error, PARNMF_NO_MEMORY, "out of memory for the job's description");
    return agree(s->comm, &s->error);
}
