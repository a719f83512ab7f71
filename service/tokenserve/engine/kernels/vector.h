/* The only vector code. SSE2 is part of every x86-64 CPU; elsewhere the callers keep to their scalar loops. */
#ifndef TOKENSERVE_VECTOR_H
#define TOKENSERVE_VECTOR_H

#include <stdint.h>

/* One bit for each of 64 bytes. */
typedef struct {
    uint64_t upper, lower, digit, space, newline, whitespace, control, apostrophe, slash, lead, continuation;
} ByteMasks;

#ifdef __SSE2__

#include <emmintrin.h>

#define HAS_VECTORS 1

static inline __m128i bytes_equal(__m128i bytes, int value) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(value)); }

static inline __m128i bytes_between(__m128i bytes, int low, int high) {
    __m128i from_least = _mm_add_epi8(bytes, _mm_set1_epi8((char)(0x80 - low)));
    return _mm_cmplt_epi8(from_least, _mm_set1_epi8((char)(0x81 + high - low)));
}

#define MASK_OF(test) ((uint64_t)(uint32_t)_mm_movemask_epi8(test) << shift)

/* Always inlined, so that masks which the caller does not use are not computed. */
static inline __attribute__((always_inline)) ByteMasks classify_bytes(const uint8_t *data) {
    ByteMasks masks = {0};
    for (int shift = 0; shift < 64; shift += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(data + shift));
        masks.upper |= MASK_OF(bytes_between(bytes, 'A', 'Z'));
        masks.lower |= MASK_OF(bytes_between(bytes, 'a', 'z'));
        masks.digit |= MASK_OF(bytes_between(bytes, '0', '9'));
        masks.space |= MASK_OF(bytes_equal(bytes, ' '));
        masks.newline |= MASK_OF(_mm_or_si128(bytes_equal(bytes, '\n'), bytes_equal(bytes, '\r')));
        masks.whitespace |= MASK_OF(bytes_between(bytes, '\t', '\r'));
        masks.control |= MASK_OF(_mm_or_si128(bytes_between(bytes, 0, 0x1F), bytes_equal(bytes, 0x7F)));
        masks.apostrophe |= MASK_OF(bytes_equal(bytes, '\''));
        masks.slash |= MASK_OF(bytes_equal(bytes, '/'));
        masks.lead |= MASK_OF(bytes);
        masks.continuation |= MASK_OF(bytes_between(bytes, 0x80, 0xBF));
    }
    masks.control &= ~masks.whitespace;
    masks.whitespace |= masks.space;
    masks.lead &= ~masks.continuation;
    return masks;
}

/* How many of 16 bytes come before the first that is from `low` to `high`, or is `lead` or above. */
static inline int bytes_before(const uint8_t *data, int low, int high, int lead) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)data);
    __m128i found = _mm_or_si128(bytes_between(bytes, low, high), bytes_between(bytes, lead, 0xFF));
    return __builtin_ctz(_mm_movemask_epi8(found) | 0x10000);
}

#else

#define HAS_VECTORS 0

static inline ByteMasks classify_bytes(const uint8_t *data) { return (ByteMasks){0}; }
static inline int bytes_before(const uint8_t *data, int low, int high, int lead) { return 0; }

#endif
#endif
