// The passes of simd.h, for any processor.
#pragma once

#include "../runtime/buffer.h"
#include "../steps/utf8.h"

namespace kerastok::simd {

struct AsciiTable {
  u8 values[128] = {};
};

// A state machine with at most 256 cells. A symbol in a state is the cell `rows[symbol] + state`.
// Row 0 is for the bytes inside a character, and keeps the state.
struct SmallMachine {
  u8 rows[256], next[256], output[256];
};

namespace scalar {

inline void translate(const AsciiTable& table, const u8* in, size_t size, u8* out) {
  for (size_t i = 0; i < size; ++i) out[i] = in[i] < 0x80 ? table.values[in[i] & 0x7F] : in[i];
}

inline u32* find(const u8* in, size_t from, size_t to, u8 least, u32* out) {
  for (size_t i = from; i < to; ++i) {
    *out = i;
    out += in[i] >= least;
  }
  return out;
}

inline bool well_formed(const u8* text, size_t size) {
  for (size_t at = 0; at < size;) {
    if (at + 8 <= size && !(load<u64>(text + at) & 0x8080808080808080)) {
      at += 8;
      continue;
    }
    utf8::Sequence sequence = utf8::next(text + at, size - at);
    if (!sequence.well_formed) return false;
    at += sequence.size;
  }
  return true;
}

}  // namespace scalar

}  // namespace kerastok::simd
