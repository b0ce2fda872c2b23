// The back end for any processor, in plain loops. It also says what every back end must do.
#pragma once

#include "word_entry.h"

#define KERASTOK_VECTOR inline
namespace kerastok::simd::portable {

// A vector is one or more groups of 16 bytes.
using Bytes = u8 __attribute__((vector_size(16)));
using Halves = u64 __attribute__((vector_size(16)));

// Bit `i` is the top bit of byte `i`. Each multiplication gathers eight of them into its top byte.
inline u64 top_bits(Bytes bytes) {
  Halves gathered = (Halves(bytes) & 0x8080808080808080) * 0x0002040810204081 >> 56;
  return gathered[0] | gathered[1] << 8;
}

// Each byte's value in a table of 256.
inline Bytes look_up(const u8* table, Bytes at) {
  Halves values{};
  for (int half : {0, 1}) {
    u64 bytes = Halves(at)[half], found = 0;
    for (int shift = 0; shift < 64; shift += 8) found |= u64{table[u8(bytes >> shift)]} << shift;
    values[half] = found;
  }
  return Bytes(values);
}

// The same for a table of 16, and bytes below 16.
inline Bytes look_up_16(const u8* table, Bytes at) { return look_up(table, at); }

// Within each group, takes items of kSize bytes (1 or 4) in turns from the first halves (0) or the
// second halves (1) of two vectors: zip<1, 0>(abcd..., ABCD...) is aAbBcCdD...
template <int kSize, int kHalf>
Bytes zip(Bytes left, Bytes right) {
  u8 sides[2][16], both[16];
  store(sides[0], left), store(sides[1], right);
  for (int i = 0; i < 16 / kSize; ++i)
    std::memcpy(both + i * kSize, sides[i % 2] + kHalf * 8 + i / 2 * kSize, kSize);
  return load<Bytes>(both);
}

// A vector whose group `i` is read from `place(i)`, and one written `stride` bytes apart.
template <class Place>
Bytes read_groups(Place place) {
  return load<Bytes>(place(0));
}
inline void write_groups(u8* at, size_t, Bytes bytes) { store(at, bytes); }

// Lists the set bits, counting from `first`: 0b1010 from 100 gives 101 and 103. It may write up to
// 32 items past the end that it returns, which is cheaper than a loop whose count is hard to guess.
[[gnu::always_inline]] inline u32* write_positions(u64 bits, u32 first, u32* out) {
  u32* end = out + __builtin_popcountll(bits);
  for (; out < end; out += 8)
    for (int i = 0; i < 8; ++i, bits &= bits - 1)
      out[i] = first + __builtin_ctzll(bits | u64{1} << 63);
  return end;
}

#include "passes.h"

}  // namespace kerastok::simd::portable
#undef KERASTOK_VECTOR
