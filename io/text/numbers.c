#include "io/text/numbers.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { LONG_EXACT_POWERS = 27, MAX_NUMBER_BYTES = 1100, MAX_QUOTED_BYTES = 40 };

const double powers_of_ten[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* mantissa * 10^exponent, unless the digits overflowed. */
typedef struct {
    uint64_t mantissa;
    int64_t exponent;
    bool overflowed;
} decimal;

int quoted_length(const char *at) {
    int length = 0;
    while (length < MAX_QUOTED_BYTES && at[length] && !ends_word(at[length]))
        length++;
    return length;
}

static inline const char *append_digits(const char *at, decimal *number) {
    static const uint64_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    do {
        uint64_t digits = 0;
        int count = scan_digits(at, &digits);
        number->overflowed |=
            __builtin_mul_overflow(number->mantissa, scales[count], &number->mantissa);
        number->overflowed |= __builtin_add_overflow(number->mantissa, digits, &number->mantissa);
        at += count;
    } while (is_digit(*at));
    return at;
}

/* Fortran writes D for E. */
static inline const char *append_exponent(const char *at, decimal *number) {
    if ((*at | 0x21) != 'e')
        return at;
    bool negative = at[1] == '-';
    const char *digit = at + 1 + (negative || at[1] == '+');
    if (!is_digit(*digit))
        return at;
    int64_t exponent = 0;
    for (; is_digit(*digit); digit++)
        exponent = exponent < 100000 ? 10 * exponent + (*digit - '0') : exponent;
    number->exponent += negative ? -exponent : exponent;
    return digit;
}

/* In long double both the mantissa and the power of ten are exact, so the result is rounded once to
 * 64 bits and again to 53. That errs only if the first lands midway between two doubles, in which
 * case doubling the remainder gives a double, and this returns false. */
static bool round_through_long_double(decimal number, double *value) {
    int64_t power = llabs(number.exponent), half = power / 2;
    if (LDBL_MANT_DIG < 64 || power > LONG_EXACT_POWERS)
        return false;
    long double scale = (long double)powers_of_ten[half] * (long double)powers_of_ten[power - half];
    long double mantissa = (long double)number.mantissa;
    long double close = number.exponent < 0 ? mantissa / scale : mantissa * scale;
    *value = (double)close;
    long double beyond = close + (close - (long double)*value);
    return close == (long double)*value || beyond != (long double)(double)beyond;
}

static inline bool round_quickly(decimal number, double *value) {
    if (number.overflowed)
        return false;
    if (number.mantissa > 1ULL << DBL_MANT_DIG || llabs(number.exponent) > EXACT_POWERS)
        return round_through_long_double(number, value);
    double mantissa = (double)(int64_t)number.mantissa;
    *value = number.exponent < 0 ? mantissa / powers_of_ten[-number.exponent]
                                 : mantissa * powers_of_ten[number.exponent];
    return true;
}

__attribute__((noinline)) static bool round_slowly(const char *at, const char *end, double *value) {
    char text[MAX_NUMBER_BYTES + 1] = "";
    if (end - at > MAX_NUMBER_BYTES)
        return false;
    for (char *out = text; at < end; at++)
        *out++ = (char)(*at == ',' ? '.' : (*at | 0x21) == 'e' ? 'e' : *at);
    *value = strtod(text, NULL);
    return true;
}

static const char *scan_non_finite(const char *at, double *value) {
    bool is_nan = strncasecmp(at, "nan", 3) == 0;
    *value = is_nan ? (double)NAN : HUGE_VAL;
    if (strncasecmp(at, "infinity", 8) == 0)
        return at + 8;
    return is_nan || strncasecmp(at, "inf", 3) == 0 ? at + 3 : NULL;
}

static inline const char *scan_magnitude(const char *begin, char point, double *value) {
    decimal number = {0};
    const char *at = begin;
    if (is_digit(at[0]) && at[1] == point)
        number.mantissa = (uint64_t)(*at++ - '0');
    else
        at = append_digits(at, &number);
    if (*at == point && (at > begin || is_digit(at[1]))) {
        const char *fraction = at + 1;
        at = append_digits(fraction, &number);
        number.exponent = fraction - at;
    }
    if (at == begin)
        return scan_non_finite(at, value);
    at = append_exponent(at, &number);
    return round_quickly(number, value) || round_slowly(begin, at, value) ? at : NULL;
}

const char *scan_any_number(const char *at, char point, double *value) {
    const char *end = scan_magnitude(at + (*at == '-' || *at == '+'), point, value);
    if (*at == '-')
        *value = -*value;
    return end;
}

const char *scan_any_index(const char *at, int64_t *index) {
    double value = 0;
    const char *end = scan_any_number(at, '.', &value);
    if (!end || !(value >= 0 && value < 0x1p53))
        return NULL;
    *index = (int64_t)value;
    return (double)*index == value ? end : NULL;
}

int scan_index_line(const char *line, int64_t *indices, int most) {
    int count = 0;
    for (const char *at = skip_blanks(line); *at != '\n'; at = skip_blanks(at))
        if (count == most || !(at = scan_index(at, &indices[count++])) || !ends_word(*at))
            return -1;
    return count;
}

char *write_digits(char *at, int64_t number) {
    char *end = at + 1;
    for (int64_t rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > at; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}
