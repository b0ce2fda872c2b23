// The back end for x86-64 with AVX2. portable.h says what each function does.
#pragma once

#include <immintrin.h>

#include "portable.h"

#define KERASTOK_VECTOR __attribute__((target("avx2,bmi,popcnt"))) inline
namespace kerastok::simd::avx2 {

using Bytes = u8 __attribute__((vector_size(32)));
using portable::write_positions;

KERASTOK_VECTOR u64 top_bits(Bytes bytes) { return u32(_mm256_movemask_epi8(__m256i(bytes))); }

// The instruction reads the low four bits of a byte, and gives 0 if its top bit is set.
KERASTOK_VECTOR Bytes look_up_16(const u8* table, Bytes at) {
  return Bytes(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(table)), __m256i(at)));
}

// Looks in all of kRows rows of 16, and picks one by the bits above the low four.
template <int kRows>
KERASTOK_VECTOR Bytes look_up_rows(const u8* table, Bytes at) {
  if constexpr (kRows == 1) {
    return look_up_16(table, at & 15);
  } else {
    auto in_second_half = _mm256_slli_epi16(__m256i(at), 4 - __builtin_ctz(kRows / 2) - 1);
    Bytes first = look_up_rows<kRows / 2>(table, at);
    Bytes second = look_up_rows<kRows / 2>(table + 8 * kRows, at);
    return Bytes(_mm256_blendv_epi8(__m256i(first), __m256i(second), in_second_half));
  }
}

KERASTOK_VECTOR Bytes look_up(const u8* table, Bytes at) {
  return top_bits(at) ? look_up_rows<16>(table, at) : look_up_rows<8>(table, at);
}

template <int kSize, int kHalf>
KERASTOK_VECTOR Bytes zip(Bytes left, Bytes right) {
  auto first = __m256i(left), second = __m256i(right);
  if (kSize == 1)
    return Bytes(kHalf ? _mm256_unpackhi_epi8(first, second) : _mm256_unpacklo_epi8(first, second));
  return Bytes(kHalf ? _mm256_unpackhi_epi32(first, second) : _mm256_unpacklo_epi32(first, second));
}

template <class Place>
KERASTOK_VECTOR Bytes read_groups(Place place) {
  return Bytes(_mm256_set_m128i(load<__m128i>(place(1)), load<__m128i>(place(0))));
}

KERASTOK_VECTOR void write_groups(u8* at, size_t stride, Bytes bytes) {
  store(at, _mm256_castsi256_si128(__m256i(bytes)));
  store(at + stride, _mm256_extracti128_si256(__m256i(bytes), 1));
}

#include "passes.h"

}  // namespace kerastok::simd::avx2
#undef KERASTOK_VECTOR
