/* The only vector code: AVX2 on x86-64 if the CPU has it, and NEON on 64-bit ARM. On other CPUs, or if
   TOKENSERVE_PORTABLE is set, the callers keep to their scalar loops. */
#ifndef TOKENSERVE_VECTOR_H
#define TOKENSERVE_VECTOR_H

#include <stdint.h>
#include <stdlib.h>

/* Each mask has one bit for each of 64 bytes, and bit 0 is the first byte. `lead` marks the first byte of a character
   beyond ASCII and `continuation` its other bytes. The other masks mark only ASCII. */
typedef struct {
    uint64_t upper, lower, digit, space, newline, whitespace, control, apostrophe, slash, lead, continuation;
} ByteMasks;

/* A set of bytes as 32 rows of 8 bits, arranged so that a shuffle instruction can look up many bytes at once.

   A byte:     7      6     4   3        0
            [ half |    bit   |    row     ]      The byte is a member if rows[16 * half + row] has that bit.

   "a" is 0x61, or 0 110 0001, so it is bit 6 of rows[1]. 0xE2 is 1 110 0010, so it is bit 6 of rows[18]. */
typedef struct {
    uint8_t rows[32];
} NibbleRows;

static inline int portable_is_forced(void) {
    const char *portable = getenv("TOKENSERVE_PORTABLE");
    return portable && *portable;
}

#ifdef __x86_64__

#include <immintrin.h>

/* A function with this mark is compiled for AVX2, with everything that it calls inlined into it. Call it only if
   use_vectors() is true. */
#define VECTORIZED __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt"), flatten))

static inline int use_vectors(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && !portable_is_forced();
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

static inline VECTORIZED int lowest_bit_or_64(uint64_t mask) { return _tzcnt_u64(mask); }

/* Sorts 64 bytes into masks. As signed bytes, the continuations (0x80 to 0xBF) are exactly those less than 0xC0. */
static inline VECTORIZED ByteMasks classify_bytes(const uint8_t *data) {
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
static inline VECTORIZED void decode_leads(const uint8_t *data, uint16_t *codes) {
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
static inline VECTORIZED uint64_t bytes_with(const uint8_t *data, int bits) {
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
static inline VECTORIZED uint64_t bytes_among(const uint8_t *data, const NibbleRows *set) {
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

/* equal_halves reads keys that another thread may be writing. Call it only where this is 1. */
#define LOADS_STAY_IN_ORDER 1

/* Compares a 16-byte key with two others, in halves of 8 bytes. Each bit of the result says that a half is equal:

          3              2             1              0
   [ keys[1].high | keys[1].low | keys[0].high | keys[0].low ] */
static inline VECTORIZED size_t equal_halves(const void *keys, const void *key) {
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
static inline VECTORIZED size_t encode_eight(const uint16_t *codes, const uint8_t *packings, uint8_t *out) {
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

#elif defined(__aarch64__) && defined(__ARM_NEON)

#include <arm_neon.h>

/* Every 64-bit ARM CPU has NEON, so the mark only asks for inlining. Each function here has the same contract as the
   AVX2 function of its name. */
#define VECTORIZED __attribute__((flatten))

static inline int use_vectors(void) { return !portable_is_forced(); }

#define BYTES(value) vdupq_n_u8(value)
#define SHORTS(value) vdupq_n_u16(value)
/* An array of vectors stays in registers only if the loops over it are unrolled, and at -O2 gcc must be told to. */
#define UNROLLED _Pragma("GCC unroll 8")

/* Compilers make this RBIT and CLZ, which give 64 for 0 without a branch. */
static inline int lowest_bit_or_64(uint64_t mask) { return mask ? __builtin_ctzll(mask) : 64; }

/* NEON has no instruction that gathers a bit from each byte. So 64 bytes are loaded with vld4q_u8, which deals them out
   to four vectors like cards. Four neighbours then share a lane, and shifts within that lane can join their bits.

                  lane 0    lane 1    ...    lane 15
       val[0]     byte 0    byte 4           byte 60
       val[1]     byte 1    byte 5           byte 61
       val[2]     byte 2    byte 6           byte 62
       val[3]     byte 3    byte 7           byte 63 */
typedef uint8x16x4_t DealtBytes;

/* Turns 64 results of a comparison, each 0 or 0xFF, into a mask. vsriq_n_u8 keeps the top bits of its first argument,
   and shifts its second in below them. With a to d for the results in one lane, and e to h for those in the next:

       pairs      baaaaaaa  dccccccc
       nibbles    dcbaaaaa
       doubled    dcbadcba                 The next lane has hgfehgfe.
       mask       hgfedcba                 This is the middle of the 16 bits of those two lanes. */
static inline uint64_t mask_of(DealtBytes results) {
    uint8x16_t first_pair = vsriq_n_u8(results.val[1], results.val[0], 1);
    uint8x16_t second_pair = vsriq_n_u8(results.val[3], results.val[2], 1);
    uint8x16_t nibbles = vsriq_n_u8(second_pair, first_pair, 2), doubled = vsriq_n_u8(nibbles, nibbles, 4);
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(doubled), 4)), 0);
}

/* of_bit[3] is a mask of those among 64 bytes that have bit 3 set. */
typedef struct {
    uint64_t of_bit[8];
} BitMasks;

/* Cuts each byte into fields of `width` bits, of which `even` marks every other one, from the lowest. It then swaps the
   odd fields of `first` with the even fields of `second`. With a width of 2, AABBCCDD and aabbccdd become bbBBddDD and
   aaAAccCC. */
static inline void swap_fields(uint8x16_t *first, uint8x16_t *second, int width, uint8_t even) {
    uint8x16_t evens = vbslq_u8(BYTES(even), *first, *second << BYTES(width));
    *second = vbslq_u8(BYTES(even), *first >> BYTES(width), *second);
    *first = evens;
}

/* Makes all eight masks at once, in about as many instructions as four would take one by one. The two rounds of swaps
   leave in each lane of val[n] the bit n of its four bytes, and above those their bit n + 4. The nibbles of
   neighbouring lanes are then joined into bytes. */
static inline BitMasks transpose_bits(DealtBytes bytes) {
    BitMasks masks;
    swap_fields(&bytes.val[0], &bytes.val[1], 1, 0x55);
    swap_fields(&bytes.val[2], &bytes.val[3], 1, 0x55);
    swap_fields(&bytes.val[0], &bytes.val[2], 2, 0x33);
    swap_fields(&bytes.val[1], &bytes.val[3], 2, 0x33);
    UNROLLED for (int bit = 0; bit < 4; bit += 2) {
        uint8x16_t even_lanes = vuzp1q_u8(bytes.val[bit], bytes.val[bit + 1]);
        uint8x16_t odd_lanes = vuzp2q_u8(bytes.val[bit], bytes.val[bit + 1]);
        uint64x2_t low = vreinterpretq_u64_u8(vsliq_n_u8(even_lanes, odd_lanes, 4));
        uint64x2_t high = vreinterpretq_u64_u8(vsriq_n_u8(odd_lanes, even_lanes, 4));
        masks.of_bit[bit] = low[0], masks.of_bit[bit + 1] = low[1];
        masks.of_bit[bit + 4] = high[0], masks.of_bit[bit + 5] = high[1];
    }
    return masks;
}

/* The bits of an ASCII byte's class. Nine classes must fit in seven bits, so WHITESPACE_BIT tells two pairs apart. */
enum { UPPER_BIT, LOWER_BIT, DIGIT_BIT, CONTROL_BIT, WHITESPACE_BIT, SPACE_OR_APOSTROPHE_BIT, NEWLINE_OR_SLASH_BIT };

static const uint8_t ASCII_CLASSES[128] = {
    ['A' ... 'Z'] = 1 << UPPER_BIT,
    ['a' ... 'z'] = 1 << LOWER_BIT,
    ['0' ... '9'] = 1 << DIGIT_BIT,
    [0x00 ... 0x08] = 1 << CONTROL_BIT,
    [0x0E ... 0x1F] = 1 << CONTROL_BIT,
    [0x7F] = 1 << CONTROL_BIT,
    ['\t'] = 1 << WHITESPACE_BIT,
    ['\v' ... '\f'] = 1 << WHITESPACE_BIT,
    [' '] = 1 << WHITESPACE_BIT | 1 << SPACE_OR_APOSTROPHE_BIT,
    ['\n'] = 1 << WHITESPACE_BIT | 1 << NEWLINE_OR_SLASH_BIT,
    ['\r'] = 1 << WHITESPACE_BIT | 1 << NEWLINE_OR_SLASH_BIT,
    ['\''] = 1 << SPACE_OR_APOSTROPHE_BIT,
    ['/'] = 1 << NEWLINE_OR_SLASH_BIT,
};

/* Two lookups, each in a table of 64, replace every ASCII byte with its class. A lookup leaves a lane alone if its
   index is past the table, so the other bytes stay as they are: 11xxxxxx if a lead, and 10xxxxxx if a continuation. */
static inline ByteMasks classify_bytes(const uint8_t *data) {
    uint8x16x4_t below_64 = vld1q_u8_x4(ASCII_CLASSES), from_64 = vld1q_u8_x4(ASCII_CLASSES + 64);
    DealtBytes bytes = vld4q_u8(data), classes;
    UNROLLED for (int at = 0; at < 4; at++) {
        uint8x16_t some = bytes.val[at];
        classes.val[at] = vqtbx4q_u8(vqtbx4q_u8(some, below_64, some), from_64, some - BYTES(64));
    }
    BitMasks bits = transpose_bits(classes);
    uint64_t ascii = ~bits.of_bit[7], whitespace = ascii & bits.of_bit[WHITESPACE_BIT];
    return (ByteMasks){
        .upper = ascii & bits.of_bit[UPPER_BIT],
        .lower = ascii & bits.of_bit[LOWER_BIT],
        .digit = ascii & bits.of_bit[DIGIT_BIT],
        .control = ascii & bits.of_bit[CONTROL_BIT],
        .whitespace = whitespace,
        .space = whitespace & bits.of_bit[SPACE_OR_APOSTROPHE_BIT],
        .newline = whitespace & bits.of_bit[NEWLINE_OR_SLASH_BIT],
        .apostrophe = ascii & ~whitespace & bits.of_bit[SPACE_OR_APOSTROPHE_BIT],
        .slash = ascii & ~whitespace & bits.of_bit[NEWLINE_OR_SLASH_BIT],
        .lead = ~ascii & bits.of_bit[6],
        .continuation = ~ascii & ~bits.of_bit[6],
    };
}

/* A code's two bytes are made apart, and the store interleaves them. vsliq_n_u8 keeps the low bits of its first
   argument, and shifts its second in above them.

                        top         middle      last             high        low
       three bytes      1110aaaa    10bbbbcc    10dddddd         aaaabbbb    ccdddddd
       two bytes        00000000    110bbbcc    10dddddd         00000bbb    ccdddddd */
static inline void decode_leads(const uint8_t *data, uint16_t *codes) {
    UNROLLED for (int at = 0; at < 64; at += 16) {
        uint8x16_t lead = vld1q_u8(data + at), second = vld1q_u8(data + at + 1), third = vld1q_u8(data + at + 2);
        uint8x16_t has_three = vcgeq_u8(lead, BYTES(0xE0)), top = lead & has_three;
        uint8x16_t middle = vbslq_u8(has_three, second, lead), last = vbslq_u8(has_three, third, second);
        uint8x16_t low = vsliq_n_u8(last, middle, 6), high = vsliq_n_u8(vshrq_n_u8(middle, 2), top, 4);
        vst2q_u8((uint8_t *)(codes + at), ((uint8x16x2_t){{low, high}}));
    }
}

/* Callers ask about the same bytes several times, and the compiler then transposes them only once. */
static inline uint64_t bytes_with(const uint8_t *data, int bits) {
    BitMasks masks = transpose_bits(vld4q_u8(data));
    uint64_t found = 0;
    UNROLLED for (int bit = 0; bit < 8; bit++) found |= bits >> bit & 1 ? masks.of_bit[bit] : 0;
    return found;
}

/* One lookup reaches all 32 rows. Its index is the byte's low four bits, with the byte's top bit just above them. */
static inline uint64_t bytes_among(const uint8_t *data, const NibbleRows *set) {
    uint8x16x2_t rows = vld1q_u8_x2(set->rows);
    uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    DealtBytes bytes = vld4q_u8(data), found;
    UNROLLED for (int at = 0; at < 4; at++) {
        uint8x16_t some = bytes.val[at], row = vqtbl2q_u8(rows, vbslq_u8(BYTES(15), some, vshrq_n_u8(some, 3)));
        found.val[at] = vtstq_u8(row, vqtbl1q_u8(bits, vshrq_n_u8(some, 4)));
    }
    return mask_of(found);
}

/* `front` has the first two bytes of each cell, and `last` the third. Adding up the weights of four characters gives
   their size bits in the low byte, and in the high byte how many of those are set. For "aé€b" that is 0x104 for "é",
   and 0x110 and 0x120 for "€", which make 0x334. */
static inline size_t encode_eight(const uint16_t *codes, const uint8_t *packings, uint8_t *out) {
    const uint16x8_t over_one_weights = {0x101, 0x104, 0x110, 0x140, 0x101, 0x104, 0x110, 0x140};
    const uint16x8_t over_two_weights = {0x102, 0x108, 0x120, 0x180, 0x102, 0x108, 0x120, 0x180};
    uint16x8_t code = vld1q_u16(codes), upper = vshrq_n_u16(code, 6);
    uint16x8_t over_one = vcgtq_u16(code, SHORTS(0x7F)), over_two = vcgtq_u16(code, SHORTS(0x7FF));
    uint16x8_t last = vbslq_u16(SHORTS(0x3F), code, SHORTS(0x80));
    uint16x8_t middle = vbslq_u16(SHORTS(0x3F), upper, SHORTS(0x80));
    uint16x8_t two = vsliq_n_u16(upper | SHORTS(0xC0), last, 8);
    uint16x8_t three = vsliq_n_u16(vsraq_n_u16(SHORTS(0xE0), code, 12), middle, 8);
    uint16x8_t front = vbslq_u16(over_two, three, vbslq_u16(over_one, two, code));
    uint16x8_t weights = (over_one & over_one_weights) + (over_two & over_two_weights);
    uint64x2_t sums = vpaddlq_u32(vpaddlq_u16(weights));
    size_t first = sums[0], second = sums[1], first_size = 4 + (first >> 8), second_size = 4 + (second >> 8);
    uint8x16_t first_cells = vreinterpretq_u8_u16(vzip1q_u16(front, last));
    uint8x16_t second_cells = vreinterpretq_u8_u16(vzip2q_u16(front, last));
    vst1q_u8(out, vqtbl1q_u8(first_cells, vld1q_u8(packings + 16 * (first & 0xFF))));
    vst1q_u8(out + first_size, vqtbl1q_u8(second_cells, vld1q_u8(packings + 16 * (second & 0xFF))));
    return first_size + second_size;
}

/* ARM may reorder loads, so the word cache compares keys with acquire loads there. models/wordcache.pxd says why. */
#define LOADS_STAY_IN_ORDER 0
#define equal_halves(keys, key) (abort(), 0)

#else

#define VECTORIZED
#define LOADS_STAY_IN_ORDER 0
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
