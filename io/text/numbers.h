/* Numbers in text, read eight digits at a time and rounded exactly as strtod rounds. At least eight
 * bytes must be readable past the end of a number. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool ends_word(char c) {
    return is_blank(c) || c == '\n';
}

static inline const char *skip_blanks(const char *at) {
    while (is_blank(*at))
        at++;
    return at;
}

/* The length of the word at `at`, cut to what a message should quote. */
int quoted_length(const char *at);

static inline bool is_all_digits(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

enum { MOST_DIGITS = 19 };

/* Writes a number that is not negative, with no terminator, and returns its end. Rows are named by
 * their numbers, and printf would take longer than their entries. */
char *write_digits(char *at, int64_t number);

/* Reads up to eight digits, and returns how many there are. */
static inline int scan_digits(const char *at, uint64_t *value) {
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    word = le64toh(word) ^ 0x3030303030303030U;
    uint64_t others = (word | (word + 0x7676767676767676U)) & 0x8080808080808080U;
    int count = others ? __builtin_ctzll(others) / 8 : 8;
    word = count ? word << (64 - 8 * count) : 0;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
    *value = (word * 10000 + (word >> 32)) & 0xffffffffU;
    return count;
}

const char *scan_any_number(const char *at, char point, double *value);
const char *scan_any_index(const char *at, int64_t *index);

enum { EXACT_POWERS = 22 };
extern const double powers_of_ten[EXACT_POWERS + 1];

/* The usual forms of a weight, 0.25 and 1.3310141e-02, whose digits fit a double. Else NULL. */
static inline const char *scan_short_decimal(const char *at, double *value) {
    uint64_t fraction = 0;
    int places = scan_digits(at + 2, &fraction);
    double digits = (at[0] - '0') * powers_of_ten[places] + (double)(int64_t)fraction;
    at += 2 + places;
    if (at[0] == 'e' && at[1] == '-' && at[2] == '0' && is_digit(at[3])) {
        places += at[3] - '0';
        at += 4;
    }
    *value = digits / powers_of_ten[places];
    return (unsigned char)*at <= ' ' ? at : NULL;
}

/* Reads a number whose decimal mark is `point`, or nan or inf. Returns its end, or NULL. */
static inline const char *scan_number(const char *at, char point, double *value) {
    const char *end = NULL;
    if (is_digit(at[0]) && (unsigned char)at[1] <= ' ') { /* most counts */
        *value = at[0] - '0';
        return at + 1;
    }
    if (is_digit(at[0]) && at[1] == point && (end = scan_short_decimal(at, value)))
        return end;
    return scan_any_number(at, point, value);
}

/* Reads a whole number from 0 to 2^53, also as 12.0 or 1e+05. Returns its end, or NULL. */
static inline const char *scan_index(const char *at, int64_t *index) {
    uint64_t digits = 0;
    int count = scan_digits(at, &digits);
    *index = (int64_t)digits;
    char next = at[count];
    return count > 0 && (next <= ' ' || next == ':') ? at + count : scan_any_index(at, index);
}

/* Reads a line of nothing but up to `most` whole numbers. Returns their count, or else -1. */
int scan_index_line(const char *line, int64_t *indices, int most);
