/* The number and vector types of one kernel table. The build sets DOUBLE_PRECISION and
 * VECTOR_BYTES; everything else in this folder is written once over them. */
#pragma once

#include "../kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#if DOUBLE_PRECISION
typedef double real;
typedef int64_t real_bits;
typedef double_entry entry;
#define LANES (VECTOR_BYTES / 8)
#define REAL_EPSILON DBL_EPSILON
#define REAL_TINY 0x1p-900
enum { MANTISSA_BITS = DBL_MANT_DIG - 1, LOG_TERMS = 11 };
#else
typedef float real;
typedef int32_t real_bits;
typedef single_entry entry;
#define LANES (VECTOR_BYTES / 4)
#define REAL_EPSILON FLT_EPSILON
#define REAL_TINY 0x1p-90F
enum { MANTISSA_BITS = FLT_MANT_DIG - 1, LOG_TERMS = 5 };
#endif

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits vector_bits __attribute__((vector_size(VECTOR_BYTES)));

/* For functions whose loops unroll into registers once a count is a constant at the call. */
#define UNROLLED static inline __attribute__((always_inline))

/* For those loops. clang takes gcc's pragma for a partial unrolling, and keeps sums in memory. */
#ifdef __clang__
#define FOR_UNROLLED _Pragma("unroll") for
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define FOR_UNROLLED _Pragma("GCC unroll 16") for
#endif

#if LANES == 2
#define LOW_HALVES 0, 2
#define HIGH_HALVES 1, 3
#elif LANES == 4
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#elif LANES == 8
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#endif

#ifdef __clang__
#define INTERLEAVE(a, b, halves) __builtin_shufflevector(a, b, halves)
#else
#define INTERLEAVE(a, b, halves) __builtin_shuffle(a, b, (vector_bits){halves})
#endif

UNROLLED vector splat(real value) {
    return value - (vector){0};
}

UNROLLED vector choose(vector_bits mask, vector yes, vector no) {
    return (vector)((mask & (vector_bits)yes) | (~mask & (vector_bits)no));
}

UNROLLED vector keep_where(vector_bits mask, vector value) {
    return (vector)(mask & (vector_bits)value);
}

/* These two let a NaN in `value` through, so that the driver sees it. */
UNROLLED vector at_least(vector value, vector floor) {
    return choose(value < floor, floor, value);
}

UNROLLED vector positive_part(vector value) {
    return keep_where(~(value < 0), value);
}

UNROLLED vector square_root(vector value) {
    for (int lane = 0; lane < LANES; lane++)
        value[lane] =
            DOUBLE_PRECISION ? (real)sqrt((double)value[lane]) : (real)sqrtf((float)value[lane]);
    return value;
}

UNROLLED double lane_sum(vector value) {
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += (double)value[lane];
    return sum;
}

UNROLLED void add_widened(double *sums, vector value) {
    typedef double widened
        __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));
    *(widened *)sums += __builtin_convertvector(value, widened);
}

/* Transposes a square of LANES vectors, by interleaving its two halves log2(LANES) times. */
UNROLLED void transpose_square(const vector *from, int64_t from_step, vector *to, int64_t to_step) {
    vector a[LANES], b[LANES];
    FOR_UNROLLED (int i = 0; i < LANES; i++)
        a[i] = from[i * from_step];
    FOR_UNROLLED (int stage = 1; stage < LANES; stage *= 2) {
        FOR_UNROLLED (int i = 0; i < LANES / 2; i++) {
            b[2 * i] = INTERLEAVE(a[i], a[i + LANES / 2], LOW_HALVES);
            b[2 * i + 1] = INTERLEAVE(a[i], a[i + LANES / 2], HIGH_HALVES);
        }
        FOR_UNROLLED (int i = 0; i < LANES; i++)
            a[i] = b[i];
    }
    FOR_UNROLLED (int i = 0; i < LANES; i++)
        to[i * to_step] = a[i];
}

/* The sum of the lanes of each of `count` vectors, a power of two up to LANES. The sums come in
 * order, each in LANES / count lanes. */
UNROLLED vector sum_each(const vector *vectors, int count) {
    vector a[LANES];
    FOR_UNROLLED (int i = 0; i < count; i++)
        a[i] = vectors[i];
    FOR_UNROLLED (int half = count / 2; half > 0; half /= 2)
        FOR_UNROLLED (int i = 0; i < half; i++)
            a[i] = INTERLEAVE(a[i], a[i + half], LOW_HALVES) +
                   INTERLEAVE(a[i], a[i + half], HIGH_HALVES);
    int spreads =
        LANES /
        count; /* the sanitizer would check a division in the loop, and stop its unrolling */
    FOR_UNROLLED (int spread = 1; spread < spreads; spread *= 2)
        a[0] = INTERLEAVE(a[0], a[0], LOW_HALVES) + INTERLEAVE(a[0], a[0], HIGH_HALVES);
    return a[0];
}

/* Multiplicative updates drive weights through the denormal range, where x86 is very slow. */
#ifdef __x86_64__
static inline unsigned flush_denormals(void) {
    enum { FLUSH_TO_ZERO = 0x8000, DENORMALS_ARE_ZERO = 0x40 };
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
    return mode;
}

static inline void restore_denormals(const unsigned *mode) {
    _mm_setcsr(*mode);
}

#define WITHOUT_DENORMALS                                                                          \
    __attribute__((cleanup(restore_denormals), unused)) const unsigned mode = flush_denormals()
#else
#define WITHOUT_DENORMALS (void)0
#endif

/* Nesterov's momentum, `run` steps after its last restart. */
UNROLLED vector momentum_after(vector run) {
    return run / (run + 3);
}

static inline bool any_positive(const real *values, int count) {
    bool any = false;
    for (int i = 0; i < count; i++)
        any |= values[i] > 0;
    return any;
}

/* Hands out consecutive pieces of a thread's scratch memory. */
static inline vector *take_vectors(void **scratch, int64_t count) {
    vector *piece = *scratch;
    *scratch = piece + count;
    return piece;
}
