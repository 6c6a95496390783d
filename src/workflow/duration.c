#include "workflow/duration.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

static bool read_number(const char **text, double *number) {
    char *end = NULL;
    *number = strtod(*text, &end);
    bool found = isdigit((unsigned char)**text) || (**text == '.' && end != *text);
    *text = end;
    return found && isfinite(*number);
}

/* "90", "45m", "1h30m" */
static bool parse_with_units(const char *text, double *seconds) {
    static const char letters[] = "smhd";
    static const int units[] = {1, MINUTE, HOUR, DAY};
    *seconds = 0;
    for (double number = 0; read_number(&text, &number);) {
        const char *letter = *text ? strchr(letters, *text++) : *seconds == 0 ? letters : NULL;
        if (!letter)
            return false;
        *seconds += number * units[letter - letters];
        if (!*text)
            return true;
    }
    return false;
}

/* As sbatch reads them: "M:S", "H:M:S", "D-H", "D-H:M" and "D-H:M:S". */
static bool parse_like_slurm(const char *text, double *seconds) {
    static const int units[] = {DAY, HOUR, MINUTE, 1};
    int first = strchr(text, '-') ? 0 : strchr(text, ':') != strrchr(text, ':') ? 1 : 2;
    *seconds = 0;
    double number = 0;
    for (int field = first; field < 4 && read_number(&text, &number); field++) {
        *seconds += number * units[field];
        if (!*text)
            return true;
        if (*text++ != (field == 0 ? '-' : ':'))
            return false;
    }
    return false;
}

bool parse_duration(const char *text, void *seconds) {
    return parse_with_units(text, seconds) || parse_like_slurm(text, seconds);
}
