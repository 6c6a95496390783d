#include "io/text/words.h"

#include "base/integers.h"
#include "base/memory.h"

#include <string.h>
#include <unicode/ubrk.h>
#include <unicode/uchar.h>
#include <utf8proc.h>

/* Case folding shortens a word at most fourfold, so a longer spelling is no word. */
enum { MAX_SPELLING_BYTES = 4 * MAX_WORD_BYTES, LANES = 16, WINDOW = 64 };

typedef uint8_t lanes __attribute__((vector_size(LANES)));
typedef uint64_t lane_halves __attribute__((vector_size(LANES)));

/* An entry of the cache of words of up to 12 bytes, padded with zeros. Most words of a text are
 * found there, with no branch on their length, in a table that fits the processor's cache. */
struct recent_word {
    uint64_t head;
    uint32_t tail;
    int32_t number;
};

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
enum { RECENT_BYTES = 12, RECENT_BITS = 3 }; /* so that short inputs evict words */
#else
enum { RECENT_BYTES = 12, RECENT_BITS = 16 };
#endif

char *fold_case(const char *text, size_t length, parnmf_error *error) {
    utf8proc_uint8_t *folded = NULL;
    if (utf8proc_map((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)length, &folded,
                     UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE | UTF8PROC_IGNORE | UTF8PROC_STABLE) >= 0)
        return (char *)folded;
    return format_text(error, "%.*s", (int)length, text);
}

bool is_folded_ascii(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (text[i] & 0x80 || (text[i] >= 'A' && text[i] <= 'Z'))
            return false;
    return true;
}

int64_t find_folded(const name_table *words, const char *text, size_t length, parnmf_error *error) {
    SCOPED char *folded = is_folded_ascii(text, length) ? NULL : fold_case(text, length, error);
    return name_table_find(words, folded ? folded : text, folded ? strlen(folded) : length);
}

static int32_t lower_character(int32_t character, void *unused) {
    (void)unused;
    return utf8proc_tolower(character);
}

/* As fold_case, but it keeps letters that folding would respell, such as ß and the final ς. A word
 * with a ligature is folded, which spells that out. */
static char *lower_spelling(const char *text, size_t length, parnmf_error *error) {
    static const char ligature[] = {'\xef', '\xac'}; /* begins U+FB00 to U+FB3F */
    utf8proc_uint8_t *lower = NULL;
    utf8proc_ssize_t bytes =
        memmem(text, length, ligature, sizeof ligature)
            ? -1
            : utf8proc_map_custom((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)length, &lower,
                                  UTF8PROC_COMPOSE | UTF8PROC_IGNORE | UTF8PROC_STABLE,
                                  lower_character, NULL);
    if (bytes >= 2 && strcmp((char *)lower + bytes - 2, "σ") == 0)
        memcpy(lower + bytes - 2, "ς", sizeof "ς");
    return bytes >= 0 ? (char *)lower : fold_case(text, length, error);
}

static bool is_word_character(int32_t character) {
    enum { SOFT_HYPHEN = 0xad, NON_JOINER = 0x200c, JOINER = 0x200d, WORD_JOINER = 0x2060 };
    utf8proc_category_t category = utf8proc_category(character);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO) ||
           character == '_' || character == SOFT_HYPHEN || character == NON_JOINER ||
           character == JOINER || character == WORD_JOINER;
}

static int64_t count_characters(const char *text, size_t length) {
    int64_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

static bool is_ideograph(int32_t character) {
    return u_hasBinaryProperty(character, UCHAR_IDEOGRAPHIC);
}

/* Of Chinese, Japanese, Thai, Lao, Khmer or Burmese. */
static bool is_written_without_spaces(int32_t character) {
    enum { THAI = 0xe00, KANA = 0x3040, KANA_END = 0x3100 };
    return character >= THAI &&
           ((character >= KANA && character < KANA_END) || is_ideograph(character) ||
            u_getIntPropertyValue(character, UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT);
}

static bool is_long_enough(const word_finder *finder, const char *text, size_t length) {
    int32_t first = 0;
    utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)length, &first);
    return count_characters(text, length) >= 2 || (!finder->plain && is_ideograph(first));
}

static int32_t mark_if_following(word_finder *finder, const char *text, size_t length) {
    const char *gap = finder->last_end;
    finder->last_end = text + length;
    if (!gap)
        return 0;
    bool follows = gap + strspn(gap, " \t\r\n") == text || (*gap == '-' && gap + 1 == text);
    return follows ? FOLLOWS : 0;
}

static inline void add_word(word_finder *finder, int32_t number, const char *text, size_t length) {
    if (finder->marks_phrases)
        number |= mark_if_following(finder, text, length);
    finder->found[finder->found_count++] = number;
}

static bool learn_spelling(word_finder *finder, int64_t number, const char *text, size_t length,
                           parnmf_error *error) {
    SCOPED char *word = (finder->plain ? fold_case : lower_spelling)(text, length, error);
    if (!word ||
        !reserve(&finder->lowered, &finder->lowered_capacity, number + 1, sizeof(int32_t), error))
        return false;
    size_t bytes = strlen(word);
    bool is_word = bytes <= MAX_WORD_BYTES && is_long_enough(finder, word, bytes) &&
                   is_long_enough(finder, text, length);
    finder->lowered[number] =
        is_word ? (int32_t)name_table_add(finder->words, word, bytes, error) : -1;
    return !failed(error);
}

static bool add_spelling(word_finder *finder, const char *text, size_t length,
                         parnmf_error *error) {
    if (length < 2 || length > MAX_SPELLING_BYTES)
        return true;
    int64_t known = finder->spellings.names.count;
    int64_t number = name_table_add(&finder->spellings, text, length, error);
    if (number < 0 || (number == known && !learn_spelling(finder, number, text, length, error)))
        return false;
    if (finder->lowered[number] >= 0)
        add_word(finder, finder->lowered[number], text, length);
    return true;
}

static bool add_cut_words(word_finder *finder, const char *text, int64_t length,
                          parnmf_error *error) {
    UErrorCode status = U_ZERO_ERROR;
    UText view = UTEXT_INITIALIZER;
    if (!finder->cutter)
        finder->cutter = ubrk_open(UBRK_WORD, "", NULL, 0, &status);
    utext_openUTF8(&view, text, length, &status);
    if (U_SUCCESS(status))
        ubrk_setUText(finder->cutter, &view, &status);
    if (U_FAILURE(status))
        record_failure(error, PARNMF_NO_MEMORY, "ICU could not cut a text into words: %s",
                       u_errorName(status));
    for (int32_t first = 0, last = 0;
         !failed(error) && (last = ubrk_next(finder->cutter)) != UBRK_DONE; first = last)
        add_spelling(finder, text + first, (size_t)(last - first), error);
    utext_close(&view);
    return !failed(error);
}

static bool add_letters(word_finder *finder, const char *text, const char *end, bool unspaced,
                        parnmf_error *error) {
    return unspaced && !finder->plain ? add_cut_words(finder, text, end - text, error)
                                      : add_spelling(finder, text, (size_t)(end - text), error);
}

/* A run with bytes beyond ASCII may hold punctuation, and so any number of words. */
static bool add_unicode_run(word_finder *finder, const char *at, const char *end,
                            parnmf_error *error) {
    const char *word = at;
    bool unspaced = false;
    while (at < end) {
        int32_t character = 0;
        utf8proc_ssize_t bytes =
            utf8proc_iterate((const utf8proc_uint8_t *)at, end - at, &character);
        if (bytes < 0 || character == 0) {
            finder->bad_byte = at;
            return false;
        }
        if (!is_word_character(character)) {
            if (!add_letters(finder, word, at, unspaced, error))
                return false;
            word = at + bytes;
            unspaced = false;
        } else if (!unspaced) {
            unspaced = is_written_without_spaces(character);
        }
        at += bytes;
    }
    return add_letters(finder, word, end, unspaced, error);
}

static lanes load_lanes(const char *bytes) {
    lanes loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
}

static lanes lower_case(lanes bytes) {
    return bytes | ((lanes)((lanes)(bytes - 'A') < 26) & ('a' - 'A'));
}

static int32_t look_up(word_finder *finder, const char *text, int64_t length, parnmf_error *error) {
    lanes lower[MAX_WORD_BYTES / LANES + 1];
    for (int64_t at = 0; at < length; at += LANES)
        lower[at / LANES] = lower_case(load_lanes(text + at));
    return (int32_t)name_table_add(finder->words, (const char *)lower, (size_t)length, error);
}

static inline int32_t look_up_cached(word_finder *finder, const char *text, int64_t length,
                                     parnmf_error *error) {
    const lanes positions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    lanes padded = lower_case(load_lanes(text)) & (lanes)(positions < (uint8_t)length);
    recent_word word;
    memcpy(&word, &padded, sizeof word);
    uint64_t hash = (word.head + word.tail * 0xbf58476d1ce4e5b9U) * 0x9e3779b97f4a7c15U;
    recent_word *slot = &finder->recent[hash >> (64 - RECENT_BITS)];
    if ((slot->head ^ word.head) | (slot->tail ^ word.tail)) {
        word.number = look_up(finder, text, length, error);
        *slot = word;
    }
    return slot->number;
}

static inline bool add_ascii_run(word_finder *finder, const char *text, int64_t length,
                                 parnmf_error *error) {
    if (length < 2 || length > MAX_WORD_BYTES)
        return true;
    int32_t number = length <= RECENT_BYTES ? look_up_cached(finder, text, length, error)
                                            : look_up(finder, text, length, error);
    add_word(finder, number, text, (size_t)length);
    return number >= 0;
}

static inline bool add_run(word_finder *finder, const char *run, const char *end, bool odd,
                           parnmf_error *error) {
    return odd ? add_unicode_run(finder, run, end, error)
               : add_ascii_run(finder, run, end - run, error);
}

/* Whether "://" follows a run, or it ends in "www" and a dot follows. */
static inline bool may_begin_url(const char *run, const char *run_end) {
    return memcmp(run_end, "://", 3) == 0 ||
           memcmp(run_end - min64(run_end - run, 3), "www.", 4) == 0;
}

static bool is_ascii_letter(char byte) {
    return (unsigned char)((byte | ('a' - 'A')) - 'a') < 26;
}

/* A URL ends at a space, a quotation mark or an angle bracket, and at any character beyond ASCII
 * but the alphabets' letters, which take two bytes: Chinese prose goes on without a space. */
static const char *url_end(const char *at, const char *end) {
    while (at < end) {
        unsigned char byte = (unsigned char)*at;
        bool is_letter = byte > 0xc2 && byte < 0xe0 && at + 1 < end && (at[1] & 0xc0) == 0x80;
        if (!is_letter && (byte <= ' ' || byte > '~' || strchr("\"<>", byte)))
            break;
        at += is_letter ? 2 : 1;
    }
    return at;
}

/* For a run that may begin a URL. Adds what is not the URL's, and moves *at past both. */
static bool add_run_before_url(word_finder *finder, const char *run, const char **at,
                               const char *end, bool odd, parnmf_error *error) {
    const char *run_end = *at, *url = run_end;
    while (url > run && is_ascii_letter(url[-1]))
        url--;
    bool is_url = !finder->plain && end - run_end > 3 &&
                  (*run_end == ':' ? url < run_end : run_end - url == 3 && run_end[1] != ' ');
    if (is_url)
        *at = url_end(run_end, end);
    return add_run(finder, run, is_url ? url : run_end, odd, error);
}

/* A bit for each lane that is all ones. The product sums the bytes into the highest. */
static uint64_t lane_bits(lanes flags) {
    const lanes weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint64_t every_byte = 0x0101010101010101U;
    lane_halves halves = (lane_halves)(flags & weights);
    return (halves[0] * every_byte) >> 56 | (halves[1] * every_byte) >> 56 << 8;
}

/* A bit for each of 64 bytes. */
typedef struct {
    uint64_t in_run;   /* it may be part of a word */
    uint64_t odd;      /* it is beyond ASCII, or NUL */
    bool has_url_mark; /* ":/" or "w." begins at one of them */
} window_bits;

/* It reads one byte more, which the padding covers as long as `length` is above 0. */
static window_bits classify(const char *text, int64_t length) {
    window_bits bits = {0};
    lanes marks = {0};
    for (int at = 0; at < WINDOW; at += LANES) {
        lanes bytes = load_lanes(text + at);
        lanes odd = (lanes)((lanes)(bytes - 1) >= 127);
        lanes plain = (lanes)((lanes)((bytes | ('a' - 'A')) - 'a') < 26) |
                      (lanes)((lanes)(bytes - '0') < 10) | (lanes)(bytes == '_');
        lanes next = load_lanes(text + at + 1);
        marks |= (lanes)(((bytes == ':') & (next == '/')) | ((bytes == 'w') & (next == '.')));
        bits.in_run |= lane_bits(plain | odd) << at;
        bits.odd |= lane_bits(odd) << at;
    }
    uint64_t inside = length < WINDOW ? (UINT64_C(1) << length) - 1 : UINT64_MAX;
    return (window_bits){bits.in_run & inside, bits.odd & inside, lane_bits(marks) != 0};
}

/* Adds the run at *at, which fills a window or more, and moves past it. */
static bool add_long_run(word_finder *finder, const char **at, const char *end,
                         parnmf_error *error) {
    const char *run = *at;
    bool odd = false;
    for (int length = WINDOW; length == WINDOW && *at < end; *at += length) {
        window_bits bits = classify(*at, end - *at);
        length = ~bits.in_run ? __builtin_ctzll(~bits.in_run) : WINDOW;
        odd |= bits.odd != 0;
    }
    return reserve(&finder->found, &finder->found_capacity, finder->found_count + (*at - run),
                   sizeof(int32_t), error) &&
           (may_begin_url(run, *at) ? add_run_before_url(finder, run, at, end, odd, error)
                                    : add_run(finder, run, *at, odd, error));
}

/* Adds the runs that end within the 64 bytes at *at, and moves to the start of any that does not.
 * Reading their ends from bits spares two mispredicted branches for each word. */
static bool add_window(word_finder *finder, const char **at, const char *end, parnmf_error *error) {
    window_bits bits = classify(*at, end - *at);
    if (bits.in_run == UINT64_MAX)
        return add_long_run(finder, at, end, error);
    uint64_t lone = bits.in_run & ~(bits.in_run << 1) & (~bits.in_run >> 1) & ~bits.odd;
    uint64_t runs = bits.in_run & ~lone, starts = runs & ~(runs << 1), ends = ~runs & (runs << 1);
    for (; ends; starts &= starts - 1, ends &= ends - 1) {
        int first = __builtin_ctzll(starts), last = __builtin_ctzll(ends);
        bool odd = bits.odd >> first << (WINDOW - (last - first));
        const char *run = *at + first, *run_end = *at + last;
        if (bits.has_url_mark && may_begin_url(run, run_end)) {
            *at = run_end;
            return add_run_before_url(finder, run, at, end, odd, error);
        }
        if (!add_run(finder, run, run_end, odd, error))
            return false;
    }
    *at += starts ? __builtin_ctzll(starts) : WINDOW;
    return true;
}

bool find_words(word_finder *finder, const char *text, const char *end, parnmf_error *error) {
    finder->found_count = 0;
    finder->bad_byte = finder->last_end = NULL;
    if (!finder->recent &&
        !(finder->recent = allocate_zeroed(1 << RECENT_BITS, sizeof *finder->recent, error)))
        return false;
    while (text < end)
        if (!reserve(&finder->found, &finder->found_capacity, finder->found_count + WINDOW,
                     sizeof(int32_t), error) ||
            !add_window(finder, &text, end, error))
            return false;
    return true;
}

void word_finder_free(word_finder *finder) {
    name_table_free(&finder->spellings);
    release(&finder->lowered);
    release(&finder->recent);
    release(&finder->found);
    ubrk_close(finder->cutter);
    finder->cutter = NULL;
}
