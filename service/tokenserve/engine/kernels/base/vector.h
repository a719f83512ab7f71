/* The only vector code: AVX2, chosen at run time. On other CPUs the callers keep to their scalar loops. */
#ifndef TOKENSERVE_VECTOR_H
#define TOKENSERVE_VECTOR_H

#include <stdint.h>
#include <stdlib.h>

/* Each mask has one bit for each of 64 bytes, and bit 0 is the first byte. `lead` marks the first byte of a character
   beyond ASCII and `continuation` its other bytes. The other masks mark only ASCII. */
typedef struct {
    uint64_t upper, lower, digit, space, newline, whitespace, control, apostrophe, slash, lead, continuation;
} ByteMasks;

/* A set of bytes as 32 rows of 8 bits, arranged so that a shuffle instruction can look up 32 bytes at once.

   A byte:     7      6     4   3        0
            [ half |    bit   |    row     ]      The byte is a member if rows[16 * half + row] has that bit.

   "a" is 0x61, or 0 110 0001, so it is bit 6 of rows[1]. 0xE2 is 1 110 0010, so it is bit 6 of rows[18]. */
typedef struct {
    uint8_t rows[32];
} NibbleRows;

#ifdef __x86_64__

#include <immintrin.h>

/* A function with this mark is compiled for AVX2, with everything that it calls inlined into it. Call it only if
   use_vectors() is true. */
#define AVX2 __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt"), flatten))

static inline int use_vectors(void) {
    const char *portable = getenv("TOKENSERVE_PORTABLE");
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && !(portable && *portable);
}

#define LOAD(address) _mm256_loadu_si256((const __m256i *)(address))
#define LOAD_HALF(address) _mm_loadu_si128((const __m128i *)(address))
#define BYTES(value) _mm256_set1_epi8((char)(value))
#define SHORTS(value) _mm256_set1_epi16(value)
#define INTS(value) _mm256_set1_epi32(value)
#define TOP_BITS(bytes) ((uint64_t)(uint32_t)_mm256_movemask_epi8(bytes))
#define EQUAL(value) _mm256_cmpeq_epi8(bytes, BYTES(value))
/* AVX2 compares only signed bytes. So this adds what moves `low` to -128, and one comparison then checks both ends.
   For '0' to '9' it adds 0x50 and tests for less than -118: '0' gives -128, '9' -119, ':' -118 and '/' 127. */
#define BETWEEN(low, high) _mm256_cmpgt_epi8(BYTES(0x81 + high - low), _mm256_add_epi8(bytes, BYTES(0x80 - low)))

static inline AVX2 int lowest_bit_or_64(uint64_t mask) { return _tzcnt_u64(mask); }

/* Sorts 64 bytes into masks. As signed bytes, the continuations (0x80 to 0xBF) are exactly those less than 0xC0. */
static inline AVX2 ByteMasks classify_bytes(const uint8_t *data) {
    ByteMasks masks = {0};
    for (int at = 0; at < 64; at += 32) {
        __m256i bytes = LOAD(data + at);
        masks.upper |= TOP_BITS(BETWEEN('A', 'Z')) << at;
        masks.lower |= TOP_BITS(BETWEEN('a', 'z')) << at;
        masks.digit |= TOP_BITS(BETWEEN('0', '9')) << at;
        masks.space |= TOP_BITS(EQUAL(' ')) << at;
        masks.newline |= TOP_BITS(EQUAL('\n') | EQUAL('\r')) << at;
        masks.whitespace |= TOP_BITS(BETWEEN('\t', '\r')) << at;
        masks.control |= TOP_BITS(BETWEEN(0, 0x1F) | EQUAL(0x7F)) << at;
        masks.apostrophe |= TOP_BITS(EQUAL('\'')) << at;
        masks.slash |= TOP_BITS(EQUAL('/')) << at;
        masks.lead |= TOP_BITS(bytes) << at;
        masks.continuation |= TOP_BITS(_mm256_cmpgt_epi8(BYTES(0xC0), bytes)) << at;
    }
    masks.control &= ~masks.whitespace;
    masks.whitespace |= masks.space;
    masks.lead &= ~masks.continuation;
    return masks;
}

/* Decodes at each of 64 positions as though a character of two or three bytes started there. The caller uses only the
   positions where one does. Reads 66 bytes.

   For C3 A9 ("é"), `two` is 0x03 << 6 | 0x29 = 0xE9. For E2 82 AC ("€"), `two` is 0x02 << 6 | 0x02 = 0x82, and `three`
   is 0x82 << 6 | 0x2C = 0x20AC. */
static inline AVX2 void decode_leads(const uint8_t *data, uint16_t *codes) {
    for (int at = 0; at < 64; at += 16) {
        __m256i lead = _mm256_cvtepu8_epi16(LOAD_HALF(data + at));
        __m256i second = _mm256_cvtepu8_epi16(LOAD_HALF(data + at + 1)) & SHORTS(0x3F);
        __m256i third = _mm256_cvtepu8_epi16(LOAD_HALF(data + at + 2)) & SHORTS(0x3F);
        __m256i two = _mm256_slli_epi16(lead & SHORTS(0x1F), 6) | second, three = _mm256_slli_epi16(two, 6) | third;
        __m256i code = _mm256_blendv_epi8(two, three, _mm256_cmpgt_epi16(lead, SHORTS(0xDF)));
        _mm256_storeu_si256((__m256i *)(codes + at), code);
    }
}

/* Returns a mask of those among 64 bytes that have any of these bits set. */
static inline AVX2 uint64_t bytes_with(const uint8_t *data, int bits) {
    uint64_t without = 0;
    for (int at = 0; at < 64; at += 32) {
        __m256i bytes = LOAD(data + at) & BYTES(bits);
        without |= TOP_BITS(EQUAL(0)) << at;
    }
    return ~without;
}

/* Returns a mask of those among 64 bytes that are in the set.

   A shuffle looks each byte's low four bits up in a table of 16, but gives 0 if the byte's top bit is set. So the
   first shuffle finds the rows of ASCII bytes, and the second, with the top bit flipped, those of the others. The
   third turns the high four bits into the bit to test. For "a" (0x61) they give rows[1], 0 and 0x40. */
static inline AVX2 uint64_t bytes_among(const uint8_t *data, const NibbleRows *set) {
    __m256i ascii = _mm256_broadcastsi128_si256(LOAD_HALF(set->rows));
    __m256i others = _mm256_broadcastsi128_si256(LOAD_HALF(set->rows + 16));
    __m256i bits = _mm256_set1_epi64x(0x8040201008040201);
    uint64_t found = 0;
    for (int at = 0; at < 64; at += 32) {
        __m256i bytes = LOAD(data + at);
        __m256i row = _mm256_shuffle_epi8(ascii, bytes) | _mm256_shuffle_epi8(others, bytes ^ BYTES(0x80));
        __m256i bit = _mm256_shuffle_epi8(bits, _mm256_srli_epi16(bytes, 4) & BYTES(15));
        found |= TOP_BITS(_mm256_cmpeq_epi8(row & bit, bit)) << at;
    }
    return found;
}

/* Compares a 16-byte key with two others, in halves of 8 bytes. Each bit of the result says that a half is equal:

          3              2             1              0
   [ keys[1].high | keys[1].low | keys[0].high | keys[0].low ] */
static inline AVX2 size_t equal_halves(const void *keys, const void *key) {
    __m256i equal = _mm256_cmpeq_epi64(LOAD(keys), _mm256_broadcastsi128_si256(LOAD_HALF(key)));
    return (uint32_t)_mm256_movemask_pd(_mm256_castsi256_pd(equal));
}

/* Writes 8 code points below 0x10000 as UTF-8, and returns the size. It may overwrite 12 bytes past that.

   Each character is first encoded in a cell of 4 bytes. A shuffle then closes the gaps among each 4 characters. Two
   bits for each character say whether it is over one byte and over two, and the 8 bits of 4 characters choose the
   shuffle from `packings`:

       characters    a             é             €             b
       cells         61 .. .. ..   C3 A9 .. ..   E2 82 AC ..   62 .. .. ..
       size bits     00            01            11            00             The first is lowest: 0b00110100.
       shuffle       0             4  5          8  9  10      12
       result        61 C3 A9 E2 82 AC 62                                     4 bytes, and 1 for each set bit. */
static inline AVX2 size_t encode_eight(const uint16_t *codes, const uint8_t *packings, uint8_t *out) {
    __m256i code = _mm256_cvtepu16_epi32(LOAD_HALF(codes)), last = (code & INTS(0x3F)) | INTS(0x80);
    __m256i over_one = _mm256_cmpgt_epi32(code, INTS(0x7F)), over_two = _mm256_cmpgt_epi32(code, INTS(0x7FF));
    __m256i two = _mm256_srli_epi32(code, 6) | INTS(0xC0) | _mm256_slli_epi32(last, 8);
    __m256i three = _mm256_srli_epi32(code, 12) | INTS(0x80E0) | (_mm256_slli_epi32(code, 2) & INTS(0x3F00));
    three |= _mm256_slli_epi32(last, 16);
    __m256i bytes = _mm256_blendv_epi8(_mm256_blendv_epi8(code, two, over_one), three, over_two);
    __m256i flags = _mm256_blend_epi16(over_one, over_two, 0xAA);
    uint32_t sizes = TOP_BITS(_mm256_packs_epi16(flags, _mm256_setzero_si256()));
    uint32_t first = sizes & 0xFF, second = sizes >> 16;
    __m256i packing = _mm256_set_m128i(LOAD_HALF(packings + 16 * second), LOAD_HALF(packings + 16 * first));
    bytes = _mm256_shuffle_epi8(bytes, packing);
    _mm_storeu_si128((__m128i *)out, _mm256_castsi256_si128(bytes));
    _mm_storeu_si128((__m128i *)(out + 4 + __builtin_popcount(first)), _mm256_extracti128_si256(bytes, 1));
    return 8 + __builtin_popcount(sizes);
}

#else

#define AVX2
#define use_vectors() 0
#define lowest_bit_or_64(mask) (abort(), 0)
#define classify_bytes(data) (abort(), (ByteMasks){0})
#define decode_leads(data, codes) abort()
#define bytes_with(data, bits) (abort(), 0)
#define bytes_among(data, set) (abort(), 0)
#define equal_halves(keys, key) (abort(), 0)
#define encode_eight(codes, packings, out) (abort(), 0)

#endif
#endif
