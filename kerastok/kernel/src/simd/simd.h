// The passes that look at every byte, with the widest vectors that the processor has.
// KERASTOK_SIMD in the environment limits their bits, to 256 or 0. The results are the same.
#pragma once

#include "bytes.h"
#include "portable.h"

#if defined(__x86_64__)
#include "avx2.h"
#include "avx512.h"
#define KERASTOK_WIDEST(call) \
  (kBits >= 512 ? avx512::call : kBits >= 256 ? avx2::call : portable::call)
#elif defined(__aarch64__)
#include "neon.h"
#define KERASTOK_WIDEST(call) (kBits ? neon::call : portable::call)
#else
#define KERASTOK_WIDEST(call) portable::call
#endif

namespace kerastok::simd {

inline int widest_bits() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi")) return 0;
  bool has_512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
                 __builtin_cpu_supports("avx512vbmi2");
  return has_512 ? 512 : 256;
#elif defined(__aarch64__)
  return 128;
#else
  return 0;
#endif
}

inline const int kBits = [] {
  const char* limit = std::getenv("KERASTOK_SIMD");
  return std::min(widest_bits(), limit ? std::atoi(limit) : 512);
}();

// Whether the text is UTF-8. It need not be in a Buffer.
inline bool well_formed(const u8* text, size_t size) {
  if (size < 16 && std::all_of(text, text + size, [](u8 byte) { return byte < 0x80; })) return true;
  return KERASTOK_WIDEST(well_formed(text, size));
}

// Writes each byte's value in the table to `out`, and calls `visit(first, last)` with the positions
// of the values that are kFlagged. They come in batches, so that a huge text needs no huge list.
template <class Visit>
void translate_batches(const ByteTable& table, const Buffer<u8>& in, Buffer<u8>& out, Visit visit) {
  u32 found[kBatch + kSlack];
  out.resize(in.size());
  for (size_t from = 0; from < in.size(); from += kBatch) {
    size_t to = std::min(from + kBatch, in.size());
    visit(found, KERASTOK_WIDEST(translate(table, in.data(), out.data(), from, to, found)));
  }
}

// The same with `visit(position)`.
template <class Visit>
void translate(const ByteTable& table, const Buffer<u8>& in, Buffer<u8>& out, Visit visit) {
  translate_batches(table, in, out, [&](const u32* first, const u32* last) {
    while (first != last) visit(*first++);
  });
}

// Calls `visit(stretches)` for batches of the stretches that are `selected`, or of the others.
// Piece breaks and the buffer's first marker are left out.
template <class Visit>
void find_stretches(const Buffer<u8>& text, Buffer<u8>& marks, bool selected, Stretches& found,
                    Visit visit) {
  found.open = false;
  *marks.end() = kBegins, *text.end() = kPieceBreak;  // to end the last stretch
  for (size_t from = 0; from <= text.size(); from += kWordBatch) {
    size_t to = std::min(from + kWordBatch, text.size() + 1);
    KERASTOK_WIDEST(find_stretches(text.data(), marks.data(), selected, from, to, found));
    const u32 open_start = found.open ? found.starts[found.count] : 0;
    if (found.count) visit(found);
    found.starts[0] = open_start;
  }
}

// These two turn each byte's class into its mark. The first and the last byte are markers.
inline void mark_pairs(const PairRule& rule, Buffer<u8>& classes, Buffer<u8>& spare) {
  u8* marks = spare.resize(classes.size());
  KERASTOK_WIDEST(mark_pairs(rule, classes.data(), marks, classes.size()));
  classes.swap(spare);
}

inline void mark_in_lanes(const SmallMachine& backward, const SmallMachine& forward,
                          Buffer<u8>& classes, Buffer<u8>& spare) {
  constexpr size_t kPadding = 16 * kBlock;
  classes.room(kPadding), spare.resize(classes.size() + kPadding);
  KERASTOK_WIDEST(mark_in_lanes(backward, forward, classes.data(), spare.data(), classes.size()));
}

// Sets kBegins in the marks where the rule cuts.
inline void mark_cuts(const CutRule& rule, const Buffer<u8>& classes, Buffer<u8>& marks) {
  KERASTOK_WIDEST(mark_cuts(rule, classes.data(), marks.data(), classes.size()));
}

// Gives each word the Held of the entry that it hashes to, if that is its own. Lists the other
// words in `missed`, and gives their number. Both lists need kSlack.
inline size_t look_up_words(WordBlocks table, const u8* text, Stretches& words, Held* held,
                            u32* missed) {
  std::fill_n(words.starts + words.count, kBlock / 4, 0);  // the last vector may be partly empty
  return KERASTOK_WIDEST(look_up_words(table, text, words, held, missed));
}

// Appends the ids of words at `end`, up to the first that has no sure tokens, and gives that word.
inline const Held* copy_ids(WordBlocks table, const Held* held, i32*& end) {
  return KERASTOK_WIDEST(copy_ids(table, held, end));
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

}  // namespace kerastok::simd
