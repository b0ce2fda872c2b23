// The passes that look at every byte, 32 at a time where the processor has AVX2.
// KERASTOK_SIMD=0 in the environment chooses the scalar path, which gives the same results.
#pragma once

#include "buffer.h"
#include "utf8.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace kerastok::simd {

struct AsciiTable {
  u8 values[128] = {};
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

#if defined(__x86_64__)
#define KERASTOK_AVX2 __attribute__((target("avx2,bmi,popcnt"))) inline
namespace avx2 {

inline const bool kUsed = [] {
  const char* setting = std::getenv("KERASTOK_SIMD");
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         !(setting && !std::strcmp(setting, "0"));
}();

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
#define KERASTOK_DISPATCH(call) (avx2::kUsed ? avx2::call : scalar::call)
#else
#define KERASTOK_DISPATCH(call) scalar::call
#endif

// Looks each ASCII byte up in the table, and copies the others.
inline void translate(const AsciiTable& table, const Buffer<u8>& in, Buffer<u8>& out) {
  out.resize(in.size());
  KERASTOK_DISPATCH(translate(table, in.data(), in.size(), out.data()));
}

constexpr size_t kBatch = 1024;

// Calls `visit(first, last)` with the positions, from 1 on, of the bytes that are at least `least`.
// They come in batches, so that a huge text needs no huge list.
template <class Visit>
void find_batches(const Buffer<u8>& in, u8 least, Visit visit) {
  u32 positions[kBatch + kSlack];
  for (size_t from = 1; from < in.size(); from += kBatch) {
    size_t to = std::min(from + kBatch, in.size());
    visit(positions, KERASTOK_DISPATCH(find(in.data(), from, to, least, positions)));
  }
}

template <class Visit>
void find(const Buffer<u8>& in, u8 least, Visit visit) {
  find_batches(in, least, [&](const u32* first, const u32* last) {
    while (first != last) visit(*first++);
  });
}

constexpr u32 kLeastKey = 1 << 23;

// The least of `count` keys, padded to a multiple of 16, from kLeastKey to 2^30 more. Such numbers
// have the same order when read as floats, whose minimum is one instruction on every processor.
inline u32 least(const u32* keys, size_t count) {
  using Floats = float __attribute__((vector_size(16)));
  auto lesser = [](auto left, auto right) { return left < right ? left : right; };
  auto four = [&](size_t at) { return load<Floats>(keys + at); };
  Floats found = four(0);
  for (size_t at = 0; at < count; at += 16)
    found =
        lesser(found, lesser(lesser(four(at), four(at + 4)), lesser(four(at + 8), four(at + 12))));
  float result = lesser(lesser(found[0], found[1]), lesser(found[2], found[3]));
  return load<u32>(&result);
}

inline bool well_formed(const u8* text, size_t size) {
  return KERASTOK_DISPATCH(well_formed(text, size));
}

}  // namespace kerastok::simd
