/* Logarithms and powers of whole vectors, to about the working precision. */
#pragma once

#include "vector.h"

/* log(2^e m) = e log 2 + 2 (s + s^3 / 3 + ...), with m near 1 and s = (m - 1) / (m + 1). It is
 * finite even at 0. */
UNROLLED vector logarithm(vector value) {
    vector_bits exponent =
        ((vector_bits)value - (vector_bits)splat((real)M_SQRT1_2)) >> MANTISSA_BITS;
    vector mantissa = (vector)((vector_bits)value - exponent * ((real_bits)1 << MANTISSA_BITS));
    vector s = (mantissa - 1) / (mantissa + 1), series = {0};
    FOR_UNROLLED (int term = LOG_TERMS - 1; term >= 0; term--)
        series = series * (s * s) + (real)2 / (real)(2 * term + 1);
    return __builtin_convertvector(exponent, vector) * (real)M_LN2 + s * series;
}

/* exp(e log 2 + r) = 2^e (1 + r + r^2 / 2 + ...), with e whole and r small. The result must be a
 * normal number. */
UNROLLED vector exponential(vector value) {
    const real rounder = (real)1.5 / REAL_EPSILON; /* adding it leaves no bits for a fraction */
    vector exponent = (value * (real)M_LOG2E + rounder) - rounder;
    vector r = value - exponent * (real)M_LN2, series = splat(1);
    FOR_UNROLLED (int term = LOG_TERMS + 2; term > 0; term--)
        series = series * (r * (1 / (real)term)) + 1;
    return (vector)((vector_bits)series + __builtin_convertvector(exponent, vector_bits) *
                                              ((real_bits)1 << MANTISSA_BITS));
}
