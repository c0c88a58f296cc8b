/* The few loops that gain from vector instructions, which Cython has no way to write.
 *
 * Each has a scalar form that defines it, and an AVX2 form that is taken if the processor has it.
 * PYTOK_VECTORS=0 turns those off, which is how the tests reach the scalar forms. */

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2")))
#define IF_AVX2(statement) if (uses_avx2) { statement; }
#else
#define IF_AVX2(statement)
#endif

static int uses_avx2;

/* Call this once, before any other function here. It tells whether vectors are in use. */
static int choose_vectors(int is_wanted) {
#ifdef WITH_AVX2
    uses_avx2 = is_wanted && __builtin_cpu_supports("avx2");
#endif
    return uses_avx2;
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

/* The position of the first member from `position` on, or `stop`. It reads nothing past `stop`. */
static inline Py_ssize_t find_in_set(
    const ByteSet *members, const uint8_t *data, Py_ssize_t position, Py_ssize_t stop
) {
    IF_AVX2(position = find_in_set_avx2(members, data, position, stop))
    while (position < stop && !members->has[data[position]]) position++;
    return position;
}

/* Gives each set a mask of its ASCII members among 64 bytes. Returns the mask of the other bytes. */
static inline uint64_t ascii_members(
    const ByteSet *sets, Py_ssize_t count, const uint8_t *data, uint64_t *masks
) {
    IF_AVX2(return ascii_members_avx2(sets, count, data, masks))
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
    IF_AVX2(return tail_bytes_avx2(data))
    uint64_t tails = 0;
    for (int at = 0; at < 64; at++) tails |= (uint64_t)((data[at] & 0xC0) == 0x80) << at;
    return tails;
}

/* The least of `count` keys, which is a positive multiple of 16. */
static inline int32_t least_of(const int32_t *keys, Py_ssize_t count) {
    IF_AVX2(return least_of_avx2(keys, count))
    int32_t least = INT32_MAX;
    for (Py_ssize_t first = 0; first < count; first += 16)
        for (int lane = 0; lane < 16; lane++)
            least = keys[first + lane] < least ? keys[first + lane] : least;
    return least;
}

/* Writes numbers below 65,536 in 16 bits each. `target` may have any alignment. */
static inline void narrow(uint8_t *target, const uint32_t *source, Py_ssize_t count) {
    Py_ssize_t index = 0;
    IF_AVX2(index = narrow_avx2(target, source, count))
    for (; index < count; index++) {
        uint16_t number = (uint16_t)source[index];
        memcpy(target + 2 * index, &number, 2);
    }
}
