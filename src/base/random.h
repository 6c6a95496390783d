/* Counter-based random numbers: a draw is a function of its coordinates, such as (seed, row,
 * component), so no layout or thread count can change it. */
#pragma once

#include <stdint.h>

/* The SplitMix64 finalizer. */
static inline uint64_t mix_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* The key one coordinate below `key`: random_key(random_key(seed, row), component). */
static inline uint64_t random_key(uint64_t key, int64_t coordinate) {
    return mix_bits(key + 0x9e3779b97f4a7c15U * ((uint64_t)coordinate + 1));
}

/* Uniform in (0, 1), never at either end. */
static inline double random_uniform(uint64_t key) {
    return ((double)(int64_t)(key >> 12) + 0.5) * 0x1p-52;
}

/* A factor just above 1, so that the seed settles a near tie. Otherwise rounding would, and that
 * depends on the grid. */
static inline double jitter(uint64_t key, int64_t index) {
    return 1 + 0.02 * random_uniform(random_key(key, index));
}

/* FNV-1a, begun at `key`, and then mixed. Stored fingerprints depend on it. */
static inline uint64_t hash_text(uint64_t key, const char *text) {
    for (; *text; text++)
        key = (key ^ (unsigned char)*text) * 0x100000001b3U;
    return mix_bits(key);
}
