// Single UTF-8 characters.
#pragma once

#include "../runtime/buffer.h"

namespace kerastok::utf8 {

constexpr u8 kReplacement[] = {0xEF, 0xBF, 0xBD};

inline bool continues(u8 byte) { return (byte & 0xC0) == 0x80; }
inline u32 length(u8 lead) { return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0); }

// For a well-formed character in a Buffer. It reads four bytes and shifts out those that are too
// many, so it has no branch to mispredict.
[[gnu::always_inline]] inline u32 decode_any(const u8* at) {
  u32 size = length(at[0]);
  u32 first = at[0] & (0xFF >> (size + (size > 1)));
  u32 bits = first << 18 | (at[1] & 63) << 12 | (at[2] & 63) << 6 | (at[3] & 63);
  return bits >> 6 * (4 - size);
}
inline u32 decode(const u8* at) { return *at < 0x80 ? *at : decode_any(at); }

// Where the character before `at` starts.
inline size_t previous(const u8* text, size_t at) {
  while (continues(text[--at])) {
  }
  return at;
}

inline size_t count(const u8* text, size_t size) {
  return size - std::count_if(text, text + size, continues);
}

inline bool is_scalar(i32 c) { return 0 <= c && c < 0x110000 && (c < 0xD800 || c >= 0xE000); }

inline void append(Buffer<u8>& out, u32 c) {
  if (c < 0x80) return out.push(c);
  int following = 1 + (c >= 0x800) + (c >= 0x10000);
  out.push(0xFF80 >> following | c >> 6 * following);
  while (following--) out.push(0x80 | (c >> 6 * following & 63));
}

struct Sequence {
  u32 size;
  bool well_formed;
};

// The next character, or the bytes that Python's "replace" handler makes one U+FFFD of.
inline Sequence next(const u8* at, size_t left) {
  u8 lead = at[0];
  if (lead < 0xC2 || lead > 0xF4) return {1, lead < 0x80};
  u8 least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  u8 most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (u32 size = 1; size < length(lead); ++size, least = 0x80, most = 0xBF)
    if (size == left || at[size] < least || at[size] > most) return {size, false};
  return {length(lead), true};
}

inline void append_repaired(Buffer<u8>& out, const u8* text, size_t size) {
  for (size_t at = 0; at < size;) {
    Sequence sequence = next(text + at, size - at);
    if (sequence.well_formed) out.append(text + at, sequence.size);
    else out.append(kReplacement, 3);
    at += sequence.size;
  }
}

}  // namespace kerastok::utf8
