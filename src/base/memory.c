#include "base/memory.h"

#include "base/integers.h"

#include <malloc.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, LEAST_HUGE_ARRAY = 16 << 20 };

static void *out_of_memory(int64_t count, size_t size, parnmf_error *error) {
    record_failure(error, PARNMF_NO_MEMORY, "out of memory: could not get %.3g MB",
                   (double)count * (double)size / 1e6);
    return NULL;
}

void *allocate(int64_t count, size_t size, parnmf_error *error) {
    ptrdiff_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return out_of_memory(count, size, error);
    /* Huge pages spare large arrays most of their page faults and TLB misses. Smaller ones gain
     * little, and in a virtual machine a fresh huge page can take milliseconds. */
    bool huge = bytes >= LEAST_HUGE_ARRAY;
    int64_t alignment = huge ? HUGE_PAGE : CACHE_LINE;
    size_t padded = (size_t)round_up(max64(bytes, 1), alignment);
    void *memory = aligned_alloc((size_t)alignment, padded);
    if (!memory)
        return out_of_memory(count, size, error);
    if (huge)
        madvise(memory, padded, MADV_HUGEPAGE);
    return memory;
}

void *allocate_zeroed(int64_t count, size_t size, parnmf_error *error) {
    void *memory = allocate(count, size, error);
    return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

bool reserve(void *array_address, int64_t *capacity, int64_t count, size_t size,
             parnmf_error *error) {
    if (count <= *capacity)
        return true;
    int64_t larger = max64(count, 2 * *capacity);
    void *array = NULL;
    memcpy(&array, array_address, sizeof array);
    array = reallocarray(array, (size_t)larger, size);
    if (!array)
        return out_of_memory(larger, size, error) != NULL;
    memcpy(array_address, &array, sizeof array);
    *capacity = larger;
    return true;
}

char *format_text(parnmf_error *error, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? out_of_memory(1, strlen(format), error) : text;
}

void return_freed_memory(int64_t entries) {
    if (entries >= LARGE_ENTRIES)
        malloc_trim(0);
}

void release(void *pointer_address) {
    void *pointer = NULL;
    memcpy(&pointer, pointer_address, sizeof pointer);
    free(pointer);
    memset(pointer_address, 0, sizeof pointer);
}
