/* What Cython cannot say: unaligned loads, bit counts, atomics and page hints. */
#ifndef TOKENSERVE_NATIVE_H
#define TOKENSERVE_NATIVE_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tokenserve needs a little-endian CPU"
#endif

static inline uint64_t load64(const void *from) { uint64_t v; memcpy(&v, from, 8); return v; }
static inline uint32_t load32(const void *from) { uint32_t v; memcpy(&v, from, 4); return v; }

static inline uint64_t fold_multiply(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Left as a loop, which compilers turn into vector code; unrolled, it would stay scalar. */
static inline uint32_t least_of_sixteen(const uint32_t *values) {
    int32_t least = INT32_MAX;
#pragma GCC unroll 1
    for (int at = 0; at < 16; at++) least = (int32_t)values[at] < least ? (int32_t)values[at] : least;
    return least;
}

#define count_bits(mask) __builtin_popcountll(mask)
#define lowest_bit(mask) __builtin_ctzll(mask)
#define highest_bit(mask) (63 - __builtin_clzll(mask))
#define prefetch(address) __builtin_prefetch(address)
#define usually(condition) __builtin_expect(!!(condition), 1)

#define load_acquire(address) __atomic_load_n(address, __ATOMIC_ACQUIRE)
#define store_release(address, value) __atomic_store_n(address, value, __ATOMIC_RELEASE)
#define try_lock(address) (!__atomic_exchange_n(address, 1, __ATOMIC_ACQUIRE))

#define HUGE_PAGE ((size_t)2 << 20)

#ifdef __SANITIZE_ADDRESS__

/* The sanitizer guards only the heap, and only past the size that was asked for. */
#define spare_capacity(size, capacity) ((size) < 65536 ? 0 : (capacity) / 2)
#define map_pages(size, huge) calloc(size, 1)
#define unmap_pages(pages, size) free(pages)

#else

#define spare_capacity(size, capacity) (1024 + (capacity) / 2)
#define unmap_pages(pages, size) munmap(pages, size)

/* Zeroed pages that cost nothing until written. Hash tables ask for huge ones, to spare the TLB. */
static inline void *map_pages(size_t size, int huge) {
    size_t slack = huge && size >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *pages = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return NULL;
    if (!slack) return pages;
    size_t page = (size_t)getpagesize(), before = -(uintptr_t)pages % HUGE_PAGE;
    if (before) munmap(pages, before);
    munmap(pages + before + (size + page - 1) / page * page, slack - before);
#ifdef MADV_HUGEPAGE
    madvise(pages + before, size, MADV_HUGEPAGE);
#endif
    return pages + before;
}

#endif

#endif
