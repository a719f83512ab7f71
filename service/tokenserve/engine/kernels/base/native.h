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
static inline uint16_t load16(const void *from) { uint16_t v; memcpy(&v, from, 2); return v; }

/* The mixing step of the hashes. XORing the product's two halves lets high input bits affect low output bits. */
static inline uint64_t fold_multiply(uint64_t a, uint64_t b) {
#ifdef __x86_64__
    /* gcc would pass a 128-bit product through the stack. */
    uint64_t high;
    __asm__("mulq %2" : "+a"(a), "=d"(high) : "r"(b) : "cc");
    return a ^ high;
#else
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#endif
}

/* gcc turns these loops into vector code only if it does not unroll them first, which the pragma prevents. On ARM that
   leaves up to four turns, which it may then unroll, and clang does best there with no pragma. */
#ifndef __aarch64__
#define KEPT_AS_A_LOOP _Pragma("GCC unroll 1")
#elif !defined(__clang__)
#define KEPT_AS_A_LOOP _Pragma("GCC unroll 4")
#else
#define KEPT_AS_A_LOOP
#endif

/* Reads 16 values, and ignores all but the first `count`. */
static inline uint32_t least_of_first(const uint32_t *values, int count) {
    uint32_t least = UINT32_MAX;
    KEPT_AS_A_LOOP for (int at = 0; at < 16; at++) {
        uint32_t value = values[at] | -(uint32_t)(at >= count);
        least = value < least ? value : least;
    }
    return least;
}

static inline uint16_t least_of_sixteen(const uint16_t *values) {
    uint16_t least = UINT16_MAX;
    KEPT_AS_A_LOOP for (int at = 0; at < 16; at++) least = values[at] < least ? values[at] : least;
    return least;
}

/* For 0b101100, count_bits is 3, lowest_bit is 2 and highest_bit is 5. The last two are undefined for 0. */
#define count_bits(mask) __builtin_popcountll(mask)
#define lowest_bit(mask) __builtin_ctzll(mask)
#define highest_bit(mask) (63 - __builtin_clzll(mask))
#define prefetch(address) __builtin_prefetch(address)
#define usually(condition) __builtin_expect(!!(condition), 1)

/* These are for a value that threads share, but that says nothing about any other memory. They are plain moves. */
#define load_relaxed(address) __atomic_load_n(address, __ATOMIC_RELAXED)
#define store_relaxed(address, value) __atomic_store_n(address, value, __ATOMIC_RELAXED)

/* Only the word cache needs these. models/wordcache.pxd explains the ordering that it relies on. */
#define load_acquire(address) __atomic_load_n(address, __ATOMIC_ACQUIRE)
#define store_release(address, value) __atomic_store_n(address, value, __ATOMIC_RELEASE)
#define fence_acquire() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define try_lock(address) (!__atomic_exchange_n(address, 1, __ATOMIC_ACQUIRE))

/* The word cache's readers copy some bytes that another thread may be writing, and then discard them. ThreadSanitizer
   would report that, but to suppress its reports would also hide a wrong ordering. So it is not shown the copy, and is
   shown a read of exactly the bytes that are kept. "Races on purpose" in models/wordcache.pxd lists the cases. */
#ifdef __SANITIZE_THREAD__

#define THREAD_SANITIZER 1

/* The source is volatile so that the loop does not become a call to memcpy, which the sanitizer would intercept. */
__attribute__((no_sanitize("thread"), noinline))
static void copy_unchecked(void *target, const volatile void *source, size_t size) {
    for (size_t at = 0; at < size; at++) ((char *)target)[at] = ((const volatile char *)source)[at];
}

static inline void check_published(const volatile uint32_t *values, size_t count) {
    for (size_t at = 0; at < count; at++) (void)values[at];
}

#else

#define THREAD_SANITIZER 0
#define copy_unchecked(target, source, size) memcpy(target, source, size)
#define check_published(values, count) ((void)0)

#endif

/* Like copy_unchecked for four numbers, but the last is ANDed with the mask. gcc would do that one number at a time. */
static inline void copy_four_masking_last(uint32_t *target, const void *source, uint32_t mask) {
    typedef uint32_t Four __attribute__((vector_size(16)));
    Four values;
    copy_unchecked(&values, source, sizeof(values));
    values &= (Four){UINT32_MAX, UINT32_MAX, UINT32_MAX, mask};
    memcpy(target, &values, sizeof(values));
}

#define HUGE_PAGE ((size_t)2 << 20)

#ifdef __SANITIZE_ADDRESS__

/* AddressSanitizer catches an overrun only on the heap, and only past the size that was allocated. So under it, pages
   come from the heap and small buffers get no spare capacity. */
#define spare_capacity(size, capacity) ((size) < 65536 ? 0 : (capacity) / 2)
#define map_pages(size, huge) calloc(size, 1)
#define unmap_pages(pages, size) free(pages)

#else

#define spare_capacity(size, capacity) (1024 + (capacity) / 2)
#define unmap_pages(pages, size) munmap(pages, size)

/* Returns zeroed pages, which take no memory until they are written. Hash tables ask for huge pages, because random
   reads of small ones often miss the TLB. A huge page must start at a multiple of its size, so this maps one huge
   page too many and unmaps both ends:

       [ before | size, rounded up to whole pages | slack - before ]
                ^ a multiple of HUGE_PAGE

   `before` is the distance up to that multiple: 0x1FF000 for a mapping at 0x201000. */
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
