/* The languages whose function words are built in. */
#pragma once

/* Words are set apart by spaces. */
typedef struct {
    const char *name;
    const char
        *telltales; /* the commonest function words, by which a document shows its language */
    const char *others;
} language;

enum { ENGLISH, LANGUAGE_COUNT = 12 };

extern const language languages[LANGUAGE_COUNT];
