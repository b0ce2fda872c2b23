// The back end for arm64. portable.h says what each function does.
#pragma once

#include <arm_neon.h>

#include "portable.h"

#define KERASTOK_VECTOR inline
namespace kerastok::simd::neon {

using portable::Bytes, portable::read_groups, portable::write_groups, portable::write_positions;

inline u64 top_bits(Bytes bytes) {
  constexpr Bytes kWeights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  auto weighted = uint8x16_t(Bytes(bytes >= 0x80) & kWeights);
  return vaddv_u8(vget_low_u8(weighted)) | vaddv_u8(vget_high_u8(weighted)) << 8;
}

// Each instruction covers a quarter of the table, and leaves alone the bytes that lie outside it.
inline Bytes look_up(const u8* table, Bytes at) {
  uint8x16_t values{};
  for (int first = 0; first < 256; first += 64)
    values = vqtbx4q_u8(values, vld1q_u8_x4(table + first), uint8x16_t(at - u8(first)));
  return Bytes(values);
}

inline Bytes look_up_16(const u8* table, Bytes at) {
  return Bytes(vqtbl1q_u8(vld1q_u8(table), uint8x16_t(at)));
}

template <int kSize, int kHalf>
Bytes zip(Bytes left, Bytes right) {
  auto first = uint8x16_t(left), second = uint8x16_t(right);
  if (kSize == 1) return Bytes(kHalf ? vzip2q_u8(first, second) : vzip1q_u8(first, second));
  return Bytes(kHalf ? vzip2q_u32(uint32x4_t(first), uint32x4_t(second))
                     : vzip1q_u32(uint32x4_t(first), uint32x4_t(second)));
}

#include "passes.h"

}  // namespace kerastok::simd::neon
#undef KERASTOK_VECTOR
