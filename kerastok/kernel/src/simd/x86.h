// The passes of simd.h, 32 or 64 bytes at a time.
#pragma once

#include <immintrin.h>

#include "scalar.h"

namespace kerastok::simd {

#define KERASTOK_AVX2 __attribute__((target("avx2,bmi,popcnt"))) inline
namespace avx2 {

using Bytes = u8 __attribute__((vector_size(32)));

KERASTOK_AVX2 Bytes read(const u8* at) { return Bytes(_mm256_loadu_si256((const __m256i*)at)); }

KERASTOK_AVX2 void translate(const AsciiTable& table, const u8* in, size_t size, u8* out) {
  __m256i rows[8];
  for (int row = 0; row < 8; ++row)
    rows[row] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)table.values + row));
  for (size_t i = 0; i < size; i += 32) {
    Bytes bytes = read(in + i), high = bytes & 0xF0, result = bytes & Bytes(bytes >= 0x80);
    for (int row = 0; row < 8; ++row)
      result |= Bytes(_mm256_shuffle_epi8(rows[row], __m256i(bytes))) & Bytes(high == u8(row * 16));
    std::memcpy(out + i, &result, 32);
  }
}

KERASTOK_AVX2 u32* find(const u8* in, size_t from, size_t to, u8 least, u32* out) {
  for (size_t i = from; i < to; i += 64) {
    u64 found = u32(_mm256_movemask_epi8(__m256i(read(in + i) >= least))) |
                u64(_mm256_movemask_epi8(__m256i(read(in + i + 32) >= least))) << 32;
    if (to - i < 64) found &= (u64{1} << (to - i)) - 1;
    u32* end = out + _mm_popcnt_u64(found);
    // Writing a few too many is cheaper than a loop whose count is hard to predict.
    for (; out < end; out += 12)
      for (int k = 0; k < 12; ++k, found = _blsr_u64(found)) out[k] = i + _tzcnt_u64(found);
    out = end;
  }
  return out;
}

// Checks each of 32 bytes against the three before it.
KERASTOK_AVX2 Bytes faults(const u8* at) {
  Bytes byte = read(at), before = read(at - 1);
  auto must_continue = (before >= 0xC0) | (read(at - 2) >= 0xE0) | (read(at - 3) >= 0xF0);
  return Bytes((must_continue ^ ((byte & 0xC0) == 0x80)) | ((byte & 0xFE) == 0xC0) | (byte > 0xF4) |
               ((before == 0xE0) & (byte < 0xA0)) | ((before == 0xED) & (byte > 0x9F)) |
               ((before == 0xF0) & (byte < 0x90)) | ((before == 0xF4) & (byte > 0x8F)));
}

KERASTOK_AVX2 bool well_formed(const u8* text, size_t size) {
  if (size < 64) return scalar::well_formed(text, size);
  u8 first[35] = {}, last[35] = {};
  std::memcpy(first + 3, text, 32);
  std::memcpy(last, text + size - 3, 3);
  Bytes found = faults(first + 3) | faults(text + size - 32) | faults(last + 3);
  for (size_t i = 32; i + 32 <= size; i += 32) found |= faults(text + i);
  return _mm256_testz_si256(__m256i(found), __m256i(found));
}

}  // namespace avx2

#define KERASTOK_AVX512 __attribute__((target("avx512bw,avx512vbmi,avx512vbmi2,popcnt"))) inline
namespace avx512 {

using Bytes = u8 __attribute__((vector_size(64)));

KERASTOK_AVX512 __m512i read(const u8* at) { return _mm512_loadu_si512(at); }

KERASTOK_AVX512 __m512i lane_numbers() {
  using Words = u64 __attribute__((vector_size(64)));
  return __m512i(Words{0, 1, 2, 3, 4, 5, 6, 7} * 0x0808080808080808 + 0x0706050403020100);
}

KERASTOK_AVX512 void translate(const AsciiTable& table, const u8* in, size_t size, u8* out) {
  __m512i low = read(table.values), high = read(table.values + 64);
  for (size_t i = 0; i < size; i += 64) {
    __m512i bytes = read(in + i);
    __mmask64 ascii = ~_mm512_movepi8_mask(bytes);
    _mm512_storeu_si512(out + i, _mm512_mask2_permutex2var_epi8(low, bytes, ascii, high));
  }
}

KERASTOK_AVX512 u32* find(const u8* in, size_t from, size_t to, u8 least, u32* out) {
  for (size_t i = from; i < to; i += 64) {
    u64 found = _mm512_cmpge_epu8_mask(read(in + i), _mm512_set1_epi8(least));
    if (to - i < 64) found &= (u64{1} << (to - i)) - 1;
    __m512i lanes = _mm512_maskz_compress_epi8(found, lane_numbers());
    u32* end = out + _mm_popcnt_u64(found);
    for (; out < end; out += 32)
      for (int k = 0; k < 32; k += 16, lanes = _mm512_alignr_epi32(lanes, lanes, 4)) {
        __m512i wide = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(lanes));
        _mm512_storeu_si512(out + k, _mm512_add_epi32(wide, _mm512_set1_epi32(i)));
      }
    out = end;
  }
  return out;
}

KERASTOK_AVX512 __m512i look_up(const u8* table, __m512i at) {
  return _mm512_mask_mov_epi8(_mm512_permutex2var_epi8(read(table), at, read(table + 64)),
                              _mm512_movepi8_mask(at),
                              _mm512_permutex2var_epi8(read(table + 128), at, read(table + 192)));
}

// All bytes take a step at once, each from its neighbour's state, until no state changes. That is
// soon, since a state seldom depends on more than a few characters. Where it does, this gives up.
template <int kDirection>
KERASTOK_AVX512 bool scan(const SmallMachine& shared, const u8* in, u8* out, size_t size) {
  constexpr int kFirstSteps = 4;  // these don't wait for the block before to settle
  const SmallMachine machine = shared;
  __m512i earlier[kFirstSteps] = {}, settled = {};
  ptrdiff_t steps_left = 64;
  for (size_t blocks = (size + 63) / 64, block = 0; block < blocks; ++block) {
    size_t at = 64 * (kDirection > 0 ? block : blocks - 1 - block);
    __m512i rows = look_up(machine.rows, read(in + at)), states = {}, cells;
    // The neighbour is the nearest byte that is not inside a character.
    __m512i sources = __m512i(Bytes(lane_numbers()) - u8(kDirection));
    u64 inside = _mm512_testn_epi8_mask(rows, rows), skips = inside;
    for (int skip = 0; skip < 3; ++skip, skips &= inside) {
      skips = kDirection > 0 ? skips << 1 : skips >> 1;
      sources = _mm512_mask_sub_epi8(sources, skips, sources, _mm512_set1_epi8(kDirection));
    }
    for (__m512i& before : earlier) {
      cells = _mm512_add_epi8(rows, _mm512_permutex2var_epi8(states, sources, before));
      before = states;
      states = look_up(machine.next, cells);
    }
    for (__m512i old = ~states; _mm512_cmpneq_epi8_mask(old, states); --steps_left) {
      cells = _mm512_add_epi8(rows, _mm512_permutex2var_epi8(states, sources, settled));
      old = states;
      states = look_up(machine.next, cells);
    }
    if ((steps_left += 3) < 0) return false;
    settled = states;
    _mm512_storeu_si512(out + at, look_up(machine.output, cells));
  }
  return true;
}

}  // namespace avx512
}  // namespace kerastok::simd
