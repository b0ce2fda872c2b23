// The back end for x86-64 with AVX-512. portable.h says what each function does.
#pragma once

#include <immintrin.h>

#include "word_entry.h"

#pragma GCC diagnostic push
#if !defined(__clang__)  // GCC 12 warns of its own header
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#define KERASTOK_VECTOR __attribute__((target("avx512bw,avx512vbmi,avx512vbmi2,bmi,popcnt"))) inline
namespace kerastok::simd::avx512 {

using Bytes = u8 __attribute__((vector_size(64)));

KERASTOK_VECTOR u64 top_bits(Bytes bytes) { return _mm512_movepi8_mask(__m512i(bytes)); }

KERASTOK_VECTOR __m512i look_up_128(const u8* table, Bytes at) {
  return _mm512_permutex2var_epi8(_mm512_loadu_si512(table), __m512i(at),
                                  _mm512_loadu_si512(table + 64));
}

KERASTOK_VECTOR Bytes look_up(const u8* table, Bytes at) {
  return Bytes(
      _mm512_mask_mov_epi8(look_up_128(table, at), top_bits(at), look_up_128(table + 128, at)));
}

KERASTOK_VECTOR Bytes look_up_16(const u8* table, Bytes at) {
  return Bytes(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(load<__m128i>(table)), __m512i(at)));
}

template <int kSize, int kHalf>
KERASTOK_VECTOR Bytes zip(Bytes left, Bytes right) {
  auto first = __m512i(left), second = __m512i(right);
  if (kSize == 1)
    return Bytes(kHalf ? _mm512_unpackhi_epi8(first, second) : _mm512_unpacklo_epi8(first, second));
  return Bytes(kHalf ? _mm512_unpackhi_epi32(first, second) : _mm512_unpacklo_epi32(first, second));
}

template <class Place>
KERASTOK_VECTOR Bytes read_groups(Place place) {
  __m512i all = _mm512_castsi128_si512(load<__m128i>(place(0)));
  all = _mm512_inserti32x4(all, load<__m128i>(place(1)), 1);
  all = _mm512_inserti32x4(all, load<__m128i>(place(2)), 2);
  return Bytes(_mm512_inserti32x4(all, load<__m128i>(place(3)), 3));
}

KERASTOK_VECTOR void write_groups(u8* at, size_t stride, Bytes bytes) {
  store(at, _mm512_castsi512_si128(__m512i(bytes)));
  store(at + stride, _mm512_extracti32x4_epi32(__m512i(bytes), 1));
  store(at + 2 * stride, _mm512_extracti32x4_epi32(__m512i(bytes), 2));
  store(at + 3 * stride, _mm512_extracti32x4_epi32(__m512i(bytes), 3));
}

// Packs the numbers of the set bits to the front of a vector, and widens them 16 at a time.
KERASTOK_VECTOR u32* write_positions(u64 bits, u32 first, u32* out) {
  using Words = u64 __attribute__((vector_size(64)));
  Words zero_to_63 = Words{0, 1, 2, 3, 4, 5, 6, 7} * 0x0808080808080808 + 0x0706050403020100;
  __m512i numbers = _mm512_maskz_compress_epi8(bits, __m512i(zero_to_63));
  u32* end = out + __builtin_popcountll(bits);
  for (; out < end; out += 32)
    for (int i = 0; i < 32; i += 16, numbers = _mm512_alignr_epi32(numbers, numbers, 4)) {
      __m512i wide = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(numbers));
      _mm512_storeu_si512(out + i, _mm512_add_epi32(wide, _mm512_set1_epi32(first)));
    }
  return end;
}

#include "passes.h"

}  // namespace kerastok::simd::avx512
#undef KERASTOK_VECTOR
#pragma GCC diagnostic pop
