/* Documents that the caller hands over one by one. The calling thread copies them into batches, and
 * all threads count the words of those. Each rank gives its own documents. */
#include "io/text/word_counts.h"

#include "base/memory.h"
#include "comm/collective.h"
#include "io/text/c_locale.h"
#include "io/text/utf8.h"

#include <omp.h>

enum { BATCHES_PER_THREAD = 4, ORDER_BITS = 32 };

typedef struct {
    int64_t order;
    int rank;
    int64_t first; /* the number of its first text, among this rank's */
    name_list texts, names;
    name_list groups; /* for each text, a value of each wanted field */
} text_batch;

static bool append_text(text_batch *batch, const parnmf_text *next, int fields,
                        parnmf_error *error) {
    for (int f = 0; f < fields; f++) {
        const char *value = next->groups && next->groups[f] ? next->groups[f] : "";
        if (!names_append(&batch->groups, value, strlen(value), error))
            return false;
    }
    name_list *texts = &batch->texts;
    if (!names_append(texts, next->length ? next->text : "", next->length, error) ||
        !reserve(&texts->text, &texts->text_capacity, texts->bytes + WORD_PADDING, 1, error))
        return false;
    char *end = texts->text + texts->bytes - 1;
    for (char *at = end - next->length; (at = strchr(at, '\0')) < end;)
        *at = ' '; /* a NUL parts words, as in JSON Lines */
    memset(end, 0, WORD_PADDING);
    return !next->name ||
           names_append(&batch->names, next->name, document_name_length(next->name), error);
}

/* Of the text that follows `before` others in the batch. */
static bool refuse_text(const text_batch *batch, int64_t before, const char *fault,
                        parnmf_error *error) {
    return fail(error, PARNMF_BAD_INPUT, "text %lld (counting from 0) of rank %d %s",
                (long long)batch->first + before, batch->rank, fault);
}

/* Returns whether more texts may follow. */
static bool fill_batch(parnmf_text_reader reader, void *context, int fields, text_batch *batch,
                       parnmf_error *error) {
    for (int64_t full = text_block_bytes(); batch->texts.bytes < full;) {
        parnmf_text next = {0};
        int given = reader(&next, context);
        if (given == 0)
            return false;
        if (given < 0 || (!next.text && next.length > 0))
            return refuse_text(batch, batch->texts.count, "could not be read", error);
        if (next.name && !is_utf8(next.name))
            return refuse_text(batch, batch->texts.count, "has a name that is not UTF-8", error);
        if (!append_text(batch, &next, fields, error))
            return false;
    }
    return true;
}

static bool count_batch(word_counter *counter, const text_batch *batch, parnmf_error *error) {
    int64_t fields = counter->builder.shard->options->details.field_count;
    for (int64_t i = 0; i < batch->texts.count; i++) {
        const char *text = names_get(&batch->texts, i);
        const char *name = i < batch->names.count ? names_get(&batch->names, i) : NULL;
        if (!count_words(counter, text, text + names_length(&batch->texts, i), NULL, NULL, error))
            return refuse_text(batch, i, "is not UTF-8", error);
        for (int64_t n = i * fields; n < (i + 1) * fields; n++)
            document_group(counter, names_get(&batch->groups, n), names_length(&batch->groups, n),
                           error);
        if (failed(error) || !end_document(counter, name, name ? strlen(name) : 0, error))
            return false;
    }
    return flush_documents(counter, batch->order, error);
}

static void finish_batch(word_counter *counters, text_batch batch, bool counted,
                         first_failure *failure) {
    SCOPED_BY(restore_locale) locale_t before = use_c_locale();
    parnmf_error error = {0};
    if (counted)
        count_batch(&counters[omp_get_thread_num()], &batch, &error);
    keep_first_failure(failure, batch.order, &error);
    names_free(&batch.texts);
    names_free(&batch.names);
    names_free(&batch.groups);
}

int64_t count_texts(shard *s, parnmf_text_reader reader, void *context, bool shared,
                    parnmf_error *error) {
    SCOPED_BY(word_counters_free) word_counter *counters = word_counters_create(s, error);
    int rank = comm_rank(s->comm), ranks = comm_size(s->comm);
    text_batch batch = {.order = shared ? 0 : (int64_t)rank << ORDER_BITS, .rank = rank};
    first_failure failure = NO_FAILURE;
    int fields = s->options->details.field_count;
    bool more = counters && fill_batch(reader, context, fields, &batch, error);
#pragma omp parallel num_threads(s->threads) if (more)
#pragma omp master
    while (counters) {
#pragma omp task firstprivate(batch) if (more)
        finish_batch(counters, batch, !shared || batch.order % ranks == rank, &failure);
        batch = (text_batch){batch.order + 1, rank, batch.first + batch.texts.count};
        if (batch.order % (BATCHES_PER_THREAD * (int64_t)s->threads) == 0) {
#pragma omp taskwait /* or a quick reader would fill the memory with batches */
        }
        if (!more || failure.order < INT64_MAX)
            break;
        more = fill_batch(reader, context, fields, &batch, error);
    }
    if (failed(&failure.error))
        *error = failure.error;
    return batch.first;
}

/* The reader is the host program's code, and so runs in the host's locale. */
static int read_in_host_locale(parnmf_text *next, void *input) {
    const parnmf_input *x = input;
    locale_t ours = uselocale(LC_GLOBAL_LOCALE);
    int given = x->read_text(next, x->text_context);
    uselocale(ours);
    return given;
}

static bool read_texts(shard *s, parnmf_error *error) {
    int64_t count = count_texts(s, read_in_host_locale, (void *)s->input, false, error);
    s->own_rows = (range){sum_below(s->comm, count), count};
    return !failed(error);
}

const matrix_format texts_format = {.name = "texts",
                                    .title = "texts in memory",
                                    .samples = "texts",
                                    .is_raw_text = true,
                                    .read = read_texts};
