/* The few loops that gain from vector instructions, which Cython has no way to write.
 *
 * Each has a scalar form that defines it, an AVX2 form for the x86-64 processors that have it, and
 * a NEON form for AArch64, where all have it. PYTOK_VECTORS=0 turns the vector forms off,
 * which is how the tests reach the scalar ones. */

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2")))
#define VECTOR_FORM(name) name##_avx2
#define HAS_VECTORS __builtin_cpu_supports("avx2")
#elif defined(__aarch64__) && defined(__ARM_NEON) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include <arm_neon.h>
#define WITH_NEON
#define VECTOR_FORM(name) name##_neon
#define HAS_VECTORS 1
#endif

#ifdef VECTOR_FORM
#define IF_VECTORS(statement) if (uses_vectors) { statement; }
#else
#define IF_VECTORS(statement)
#define HAS_VECTORS 0
#endif

static int uses_vectors;

/* Call this once, before any other function here. It tells whether vectors are in use. */
static int choose_vectors(int is_wanted) {
    return uses_vectors = is_wanted && HAS_VECTORS;
}

/* A set of bytes, which starts as zeros. For the byte 0xHL, `rows[H / 8][L]` has the bit H % 8. */
typedef struct {
    uint8_t has[256];
    uint8_t rows[2][16];
} ByteSet;

static void add_to_set(ByteSet *members, uint8_t byte) {
    members->has[byte] = 1;
    members->rows[byte >> 7][byte & 15] |= 1 << (byte >> 4 & 7);
}

#ifdef WITH_AVX2

#define LOAD(at) _mm256_loadu_si256((const __m256i *)(at))
#define LOAD_TWICE(at) _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(at)))

/* This stops at a member, or where fewer than 32 bytes are left. It follows Wojciech Mula's
 * "SIMDized check which bytes are in a set". A shuffle gives 0 for an index with its top bit set. */
WITH_AVX2 static Py_ssize_t find_in_set_avx2(
    const ByteSet *members, const uint8_t *data, Py_ssize_t position, Py_ssize_t stop
) {
    const __m256i low_rows = LOAD_TWICE(members->rows[0]), high_rows = LOAD_TWICE(members->rows[1]);
    const __m256i bits = _mm256_set1_epi64x(0x8040201008040201ull);
    for (; position + 32 <= stop; position += 32) {
        __m256i bytes = LOAD(data + position);
        __m256i row = _mm256_shuffle_epi8(low_rows, bytes)
            | _mm256_shuffle_epi8(high_rows, bytes ^ _mm256_set1_epi8(-128));
        __m256i bit = _mm256_shuffle_epi8(bits, _mm256_srli_epi16(bytes, 4) & _mm256_set1_epi8(7));
        uint32_t found = _mm256_movemask_epi8(_mm256_cmpeq_epi8(row & bit, bit));
        if (found) return position + __builtin_ctz(found);
    }
    return position;
}

WITH_AVX2 static inline uint64_t mask_of(__m256i first, __m256i second) {
    return (uint32_t)_mm256_movemask_epi8(first) | (uint64_t)_mm256_movemask_epi8(second) << 32;
}

WITH_AVX2 static uint64_t ascii_members_avx2(
    const ByteSet *sets, Py_ssize_t count, const uint8_t *data, uint64_t *masks
) {
    const __m256i bits = _mm256_set1_epi64x(0x8040201008040201ull), seven = _mm256_set1_epi8(7);
    __m256i first = LOAD(data), second = LOAD(data + 32);
    __m256i first_bit = _mm256_shuffle_epi8(bits, _mm256_srli_epi16(first, 4) & seven);
    __m256i second_bit = _mm256_shuffle_epi8(bits, _mm256_srli_epi16(second, 4) & seven);
    for (Py_ssize_t index = 0; index < count; index++) {
        __m256i rows = LOAD_TWICE(sets[index].rows[0]);
        masks[index] = mask_of(
            _mm256_cmpeq_epi8(_mm256_shuffle_epi8(rows, first) & first_bit, first_bit),
            _mm256_cmpeq_epi8(_mm256_shuffle_epi8(rows, second) & second_bit, second_bit));
    }
    return mask_of(first, second);
}

/* As signed bytes, the tails are those below 0xC0. */
WITH_AVX2 static uint64_t tail_bytes_avx2(const uint8_t *data) {
    const __m256i first_lead = _mm256_set1_epi8((char)0xC0);
    return mask_of(
        _mm256_cmpgt_epi8(first_lead, LOAD(data)), _mm256_cmpgt_epi8(first_lead, LOAD(data + 32)));
}

WITH_AVX2 static int32_t least_of_avx2(const int32_t *keys, Py_ssize_t count) {
    __m256i least = _mm256_min_epi32(LOAD(keys), LOAD(keys + 8));
    for (Py_ssize_t index = 16; index < count; index += 16)
        least = _mm256_min_epi32(least, _mm256_min_epi32(LOAD(keys + index), LOAD(keys + index + 8)));
    __m128i half = _mm_min_epi32(_mm256_castsi256_si128(least), _mm256_extracti128_si256(least, 1));
    half = _mm_min_epi32(half, _mm_shuffle_epi32(half, 0x4E));
    return _mm_cvtsi128_si32(_mm_min_epi32(half, _mm_shuffle_epi32(half, 0xB1)));
}

/* This does as many as fill whole vectors, and counts them. */
WITH_AVX2 static Py_ssize_t narrow_avx2(uint8_t *target, const uint32_t *source, Py_ssize_t count) {
    Py_ssize_t done = 0;
    for (; done + 16 <= count; done += 16) {
        __m256i packed = _mm256_packus_epi32(LOAD(source + done), LOAD(source + done + 8));
        _mm256_storeu_si256((__m256i *)(target + 2 * done), _mm256_permute4x64_epi64(packed, 0xD8));
    }
    return done;
}

#endif
#ifdef WITH_NEON

/* Each byte has the bit of its place among eight. */
static inline uint8x16_t place_bits(void) {
    return vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201ull));
}

/* For each byte 0xHL, this has the bit H % 8, which a `ByteSet`'s row has for a member. */
static inline uint8x16_t row_bits(uint8x16_t bytes) {
    return vqtbl1q_u8(place_bits(), vshrq_n_u8(bytes, 4));
}

/* This stops at a member, or where fewer than 16 bytes are left. */
static inline Py_ssize_t find_in_set_neon(
    const ByteSet *members, const uint8_t *data, Py_ssize_t position, Py_ssize_t stop
) {
    const uint8x16x2_t rows = {{vld1q_u8(members->rows[0]), vld1q_u8(members->rows[1])}};
    for (; position + 16 <= stop; position += 16) {
        uint8x16_t bytes = vld1q_u8(data + position);
        /* The index is the byte's top bit followed by its low four. */
        uint8x16_t row = vqtbl2q_u8(rows, vsliq_n_u8(bytes, vshrq_n_u8(bytes, 7), 4));
        /* NEON has no movemask. Narrowing by four bits leaves a nibble for each byte. */
        uint8x8_t nibbles = vshrn_n_u16(vreinterpretq_u16_u8(vtstq_u8(row, row_bits(bytes))), 4);
        uint64_t found = vget_lane_u64(vreinterpret_u64_u8(nibbles), 0);
        if (found) return position + __builtin_ctzll(found) / 4;
    }
    return position;
}

/* One bit for each of 64 bytes that are 0 or 0xFF. Three rounds of pairwise sums gather the bits. */
static inline uint64_t mask_of(const uint8x16_t tests[4]) {
    uint8x16_t low = vpaddq_u8(vandq_u8(tests[0], place_bits()), vandq_u8(tests[1], place_bits()));
    uint8x16_t high = vpaddq_u8(vandq_u8(tests[2], place_bits()), vandq_u8(tests[3], place_bits()));
    uint8x16_t sums = vpaddq_u8(low, high);
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

static inline uint64_t ascii_members_neon(
    const ByteSet *sets, Py_ssize_t count, const uint8_t *data, uint64_t *masks
) {
    uint8x16_t columns[4], bits[4], tests[4];
    for (int part = 0; part < 4; part++) {
        uint8x16_t bytes = vld1q_u8(data + 16 * part);
        /* A byte beyond ASCII keeps its top bit, and a look-up past the table's end gives 0. */
        columns[part] = vandq_u8(bytes, vdupq_n_u8(0x8F));
        bits[part] = row_bits(bytes);
        tests[part] = vcgeq_u8(bytes, vdupq_n_u8(0x80));
    }
    uint64_t wide = mask_of(tests);
    for (Py_ssize_t index = 0; index < count; index++) {
        uint8x16_t rows = vld1q_u8(sets[index].rows[0]);
        for (int part = 0; part < 4; part++)
            tests[part] = vtstq_u8(vqtbl1q_u8(rows, columns[part]), bits[part]);
        masks[index] = mask_of(tests);
    }
    return wide;
}

static inline uint64_t tail_bytes_neon(const uint8_t *data) {
    uint8x16_t tests[4];
    for (int part = 0; part < 4; part++)
        tests[part] = vceqq_u8(vshrq_n_u8(vld1q_u8(data + 16 * part), 6), vdupq_n_u8(2));
    return mask_of(tests);
}

static inline int32_t least_of_neon(const int32_t *keys, Py_ssize_t count) {
    int32x4_t least = vdupq_n_s32(INT32_MAX);
    for (const int32_t *at = keys; at < keys + count; at += 16) {
        int32x4_t low = vminq_s32(vld1q_s32(at), vld1q_s32(at + 4));
        int32x4_t high = vminq_s32(vld1q_s32(at + 8), vld1q_s32(at + 12));
        least = vminq_s32(least, vminq_s32(low, high));
    }
    return vminvq_s32(least);
}

/* This does as many as fill whole vectors, and counts them. */
static inline Py_ssize_t narrow_neon(uint8_t *target, const uint32_t *source, Py_ssize_t count) {
    Py_ssize_t done = 0;
    for (; done + 8 <= count; done += 8) {
        uint16x4_t low = vmovn_u32(vld1q_u32(source + done));
        uint16x8_t both = vmovn_high_u32(low, vld1q_u32(source + done + 4));
        vst1q_u8(target + 2 * done, vreinterpretq_u8_u16(both));
    }
    return done;
}

#endif

/* The position of the first member from `position` on, or `stop`. It reads nothing past `stop`. */
static inline Py_ssize_t find_in_set(
    const ByteSet *members, const uint8_t *data, Py_ssize_t position, Py_ssize_t stop
) {
    IF_VECTORS(position = VECTOR_FORM(find_in_set)(members, data, position, stop))
    while (position < stop && !members->has[data[position]]) position++;
    return position;
}

/* Gives each set a mask of its ASCII members among 64 bytes. Returns the mask of the other bytes. */
static inline uint64_t ascii_members(
    const ByteSet *sets, Py_ssize_t count, const uint8_t *data, uint64_t *masks
) {
    IF_VECTORS(return VECTOR_FORM(ascii_members)(sets, count, data, masks))
    uint64_t wide = 0;
    for (int at = 0; at < 64; at++) wide |= (uint64_t)(data[at] >> 7) << at;
    for (Py_ssize_t index = 0; index < count; index++) {
        uint64_t mask = 0;
        for (int at = 0; at < 64; at++) mask |= (uint64_t)sets[index].has[data[at]] << at;
        masks[index] = mask & ~wide;
    }
    return wide;
}

/* The mask of the bytes among 64 that continue a UTF-8 character. */
static inline uint64_t tail_bytes(const uint8_t *data) {
    IF_VECTORS(return VECTOR_FORM(tail_bytes)(data))
    uint64_t tails = 0;
    for (int at = 0; at < 64; at++) tails |= (uint64_t)((data[at] & 0xC0) == 0x80) << at;
    return tails;
}

/* The least of `count` keys, which is a positive multiple of 16. */
static inline int32_t least_of(const int32_t *keys, Py_ssize_t count) {
    IF_VECTORS(return VECTOR_FORM(least_of)(keys, count))
    int32_t least = INT32_MAX;
    for (Py_ssize_t first = 0; first < count; first += 16)
        for (int lane = 0; lane < 16; lane++)
            least = keys[first + lane] < least ? keys[first + lane] : least;
    return least;
}

/* Writes numbers below 65,536 in 16 bits each. `target` may have any alignment. */
static inline void narrow(uint8_t *target, const uint32_t *source, Py_ssize_t count) {
    Py_ssize_t index = 0;
    IF_VECTORS(index = VECTOR_FORM(narrow)(target, source, count))
    for (; index < count; index++) {
        uint16_t number = (uint16_t)source[index];
        memcpy(target + 2 * index, &number, 2);
    }
}
