#include "io/text/stop_words.h"

#include "base/memory.h"
#include "io/text/utf8.h"
#include "io/text/words.h"

#include <string.h>

/* Function words only, by class. Nouns and verbs of any substance are left for --max-df. */
static const char *const english[] = {
    /* articles, determiners and quantities */
    "a an the this that these those some any no each every either neither both all another other "
    "others such same own several few fewer many much more most less least enough one two three",
    /* pronouns */
    "i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his "
    "himself she her hers herself it its itself they them their theirs themselves oneself none "
    "someone somebody something anyone anybody anything everyone everybody everything nobody "
    "nothing",
    /* questions and relatives */
    "who whom whose which what when where why how whoever whichever whatever whenever wherever "
    "whether whereby wherein whereas",
    /* auxiliaries and modals */
    "be am is are was were been being have has had having do does did doing done will would shall "
    "should can cannot could may might must ought become becomes became get gets got",
    /* what an apostrophe leaves of contractions */
    "ll re ve don doesn didn isn aren wasn weren hasn haven hadn wouldn shouldn couldn mustn needn "
    "shan ain",
    /* prepositions */
    "about above across after against along amid among amongst around as at before behind below "
    "beneath beside besides between beyond by despite down during except for from in inside into "
    "of off on onto out outside over per since than through throughout till to toward towards "
    "under unlike until unto up upon via with within without",
    /* conjunctions and connectives */
    "and or but nor so yet if unless because although though while whilst then therefore thus "
    "hence however moreover furthermore nevertheless nonetheless meanwhile otherwise instead also",
    /* adverbs of degree, time and place */
    "not yes only just very too quite rather almost even ever never always often sometimes usually "
    "already still again once now here there thereby therein thereof else elsewhere somewhere "
    "anywhere everywhere nowhere somehow anyway perhaps maybe indeed really especially mostly "
    "together away",
    /* abbreviations */
    "etc eg ie vs et al",
};

/* Entries are set apart by white space or commas. The text is terminated. */
static bool add_entries(const char *text, name_table *words, parnmf_error *error) {
    static const char separators[] = " \t\r\n,";
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        SCOPED char *word = fold_case(text, length, error);
        if (!word || name_table_add(words, word, strlen(word), error) < 0)
            return false;
        text += length;
    }
    return true;
}

static bool add_file(const char *path, bool as_text, name_table *words, parnmf_error *error) {
    SCOPED_BY(text_close) text_file file = {0};
    SCOPED_BY(name_table_free) name_table unused = {0};
    SCOPED_BY(word_finder_free) word_finder finder = {.words = as_text ? words : &unused};
    if (!text_open(&file, path, error))
        return false;
    for (text_block line; !failed(error) && text_next_line(&file, &line, error);) {
        if (*line.begin == '#')
            continue;
        if (!find_words(&finder, line.begin, line.end, error))
            return finder.bad_byte && refuse_byte(&line, line.begin, *finder.bad_byte, error);
        SCOPED char *text = format_text(error, "%.*s", (int)(line.end - line.begin), line.begin);
        if (text)
            add_entries(text, words, error);
    }
    return !failed(error);
}

bool stop_words_load(const char *source, bool as_text, name_table *words, parnmf_error *error) {
    if (strcmp(source, "english") != 0)
        return strcmp(source, "none") == 0 || add_file(source, as_text, words, error);
    for (int i = 0; i < LENGTH_OF(english); i++)
        if (!add_entries(english[i], words, error))
            return false;
    return true;
}
