from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "native.h" nogil:
    uint64_t load64(const void* source)
    uint32_t load32(const void* source)
    uint16_t load16(const void* source)
    uint64_t fold_multiply(uint64_t a, uint64_t b)
    uint32_t least_of_first(const uint32_t* values, int count)
    uint16_t least_of_sixteen(const uint16_t* values)
    int count_bits(uint64_t mask)
    int lowest_bit(uint64_t mask)
    int highest_bit(uint64_t mask)
    void prefetch(const void* address)
    bint usually(bint condition)
    uint64_t load_relaxed(const uint64_t* address)
    void store_relaxed(uint64_t* address, uint64_t value)
    uint32_t load_relaxed32 "load_relaxed"(const uint32_t* address)
    void store_relaxed32 "store_relaxed"(uint32_t* address, uint32_t value)
    uint8_t load_relaxed8 "load_relaxed"(const uint8_t* address)
    uint64_t load_acquire(const uint64_t* address)
    void store_release(uint64_t* address, uint64_t value)
    uint32_t load_acquire32 "load_acquire"(const uint32_t* address)
    void store_release32 "store_release"(uint32_t* address, uint32_t value)
    void fence_acquire()
    bint try_lock(uint64_t* address)
    const bint THREAD_SANITIZER
    void copy_unchecked(void* target, const void* source, size_t size)
    void copy_four_masking_last(uint32_t* target, const void* source, uint32_t mask)
    void check_published(const uint32_t* values, size_t count)
    const size_t HUGE_PAGE
    void* map_pages(size_t size, bint huge)
    void unmap_pages(void* pages, size_t size)
    size_t spare_capacity(size_t size, size_t capacity)


cdef inline bint try_lock_for(uint64_t* lock, size_t tries) noexcept nogil:
    """Spins until it holds the lock, or gives up and returns False. A lock is 1 while it is held, and otherwise 0."""
    while tries and (load_acquire(lock) or not try_lock(lock)):
        tries -= 1
    return tries > 0


cdef inline uint64_t bits_below(size_t position) noexcept nogil:
    """A mask of the bits below a position. bits_below(3) is 0b111, and from 64 on every bit is set."""
    return (1ULL << position) - 1 if position < 64 else ~0ULL


cdef inline uint64_t without_lowest_bit(uint64_t mask) noexcept nogil:
    """Subtracting 1 flips the lowest set bit and the zeros under it: 0b101100 & 0b101011 is 0b101000."""
    return mask & (mask - 1)


cdef inline uint64_t hash_bytes(const uint8_t* data, size_t size, uint64_t seed) noexcept nogil:
    """A hash whose seed should be random, so that nobody can prepare inputs that collide.

    It reads nothing past the end, because its loads overlap instead: 11 bytes are read as bytes 0-7 and 3-10, and
    5 bytes as 0-3 and 1-4. Under 4 bytes, it reads the first, the middle and the last.
    """
    cdef uint64_t state = seed ^ size, last = 0
    cdef size_t at = 0
    if size >= 8:
        while at + 8 < size:
            state = fold_multiply(state ^ load64(data + at), 0x9E3779B97F4A7C15ULL) + seed
            at += 8
        last = load64(data + size - 8)
    elif size >= 4:
        last = (<uint64_t>load32(data) << 32 | load32(data + size - 4)) * 0xD6E8FEB86659FD93ULL
    elif size:
        last = (data[0] | data[size >> 1] << 8 | data[size - 1] << 16) << 7
    return fold_multiply(state ^ last, 0xBF58476D1CE4E5B9ULL)
