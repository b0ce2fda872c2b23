// The passes that look at every byte, with the widest vectors that the processor has.
// KERASTOK_SIMD in the environment limits their bits, to 256 or 0. The results are the same.
#pragma once

#include "scalar.h"

#if defined(__x86_64__)
#include "x86.h"
#endif

namespace kerastok::simd {

#if defined(__x86_64__)
inline const int kBits = [] {
  const char* limit = std::getenv("KERASTOK_SIMD");
  __builtin_cpu_init();
  bool has_256 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
  bool has_512 = has_256 && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2");
  return std::min(has_512 ? 512 : has_256 ? 256 : 0, limit ? std::atoi(limit) : 512);
}();
#define KERASTOK_UP_TO_256(call) (kBits >= 256 ? avx2::call : scalar::call)
#define KERASTOK_UP_TO_512(call) (kBits >= 512 ? avx512::call : KERASTOK_UP_TO_256(call))
#else
#define KERASTOK_UP_TO_256(call) scalar::call
#define KERASTOK_UP_TO_512(call) scalar::call
#endif

// False if the processor or the text is not suited. `in` and `out` are in Buffers.
template <int kDirection>
bool scan(const SmallMachine& machine, const u8* in, u8* out, size_t size) {
#if defined(__x86_64__)
  if (kBits >= 512) return avx512::scan<kDirection>(machine, in, out, size);
#endif
  return false;
}

// Looks each ASCII byte up in the table, and copies the others.
inline void translate(const AsciiTable& table, const Buffer<u8>& in, Buffer<u8>& out) {
  out.resize(in.size());
  KERASTOK_UP_TO_512(translate(table, in.data(), in.size(), out.data()));
}

constexpr size_t kBatch = 1024;

// Calls `visit(first, last)` with the positions, from 1 on, of the bytes that are at least `least`.
// They come in batches, so that a huge text needs no huge list.
template <class Visit>
void find_batches(const Buffer<u8>& in, u8 least, Visit visit) {
  u32 positions[kBatch + kSlack];
  for (size_t from = 1; from < in.size(); from += kBatch) {
    size_t to = std::min(from + kBatch, in.size());
    visit(positions, KERASTOK_UP_TO_512(find(in.data(), from, to, least, positions)));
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
  return KERASTOK_UP_TO_256(well_formed(text, size));
}

}  // namespace kerastok::simd
