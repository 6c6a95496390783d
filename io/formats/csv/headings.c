#include "io/formats/csv/csv.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* Whether a header's name is in a list, in any case, without punctuation and without `suffix`. */
static bool is_listed(const char *name, const char *suffix, const char *list) {
    char word[32] = " ";
    size_t length = 1;
    for (; *name && length + 2 < sizeof word; name++)
        if (isalnum((unsigned char)*name) || (unsigned char)*name >= 0x80)
            word[length++] = (char)tolower((unsigned char)*name);
    if (length > strlen(suffix) && strcmp(word + length - strlen(suffix), suffix) == 0)
        length -= strlen(suffix);
    memcpy(word + length, " ", 2);
    return strstr(list, word) != NULL;
}

static const char *const role_names[TRIPLET_FIELDS] = {
    " row i doc document cell barcode sample user ",
    " col column j term word token gene feature item movie ",
    " value val v x data count counts n freq frequency weight rating score tf tfidf "};

int role_of(const char *name) {
    for (int role = 0; role < TRIPLET_FIELDS; role++)
        if (is_listed(name, "id", role_names[role]) || is_listed(name, "index", role_names[role]))
            return role;
    return NO_ROLE;
}

/* An ending "id" must be set off, as in user_id or userId, or "acid" and "COVID" would count. */
bool names_an_identifier(const char *name) {
    return role_of(name) == ROW_FIELD || role_of(name) == COLUMN_FIELD ||
           is_listed(name, "id", "  index name key label ") || names_an_old_index(name) ||
           fnmatch("@(*[ ._-][iI][dD]|*[a-z]I[dD])", name, FNM_EXTMATCH) == 0;
}

bool names_an_old_index(const char *name) {
    return fnmatch("Unnamed: [0-9]*", name, 0) == 0;
}

bool names_a_total(const char *name) {
    return strchr("aAgGsStT", *name) && is_listed(name, "s", " all grandtotal sum total ");
}

bool names_documents(const char *name) {
    return is_listed(name, "s", " text body content abstract review message comment ");
}
