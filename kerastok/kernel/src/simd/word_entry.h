// The word cache's entries, which both its table and the vector passes read.
#pragma once

#include <atomic>

#include "bytes.h"

namespace kerastok {

// A token as the word cache keeps it: its id times 256, plus the number of its bytes. With no
// bytes, it has those of the token before.
struct PackedToken {
  i32 bits;

  i32 id() const { return bits >> 8; }
  u32 size() const { return bits & 0xFF; }
};

// Where the cache holds a word's tokens: their place in units of 8 bytes, and in the low byte their
// count, perhaps with kUnsure. 0 is nowhere.
struct Held {
  static constexpr u32 kUnsure = 128, kMostTokens = 127;
  u32 bits;

  explicit operator bool() const { return bits; }
  u32 count() const { return bits & kMostTokens; }
  bool has_sure_tokens() const { return int8_t(bits) > 0; }
};

// A key's hash is the sum of its four quarters, each folded onto itself and multiplied.
constexpr int kKeyFold = 15;
constexpr u32 kKeyFactors[] = {0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F};

// A word of up to 16 bytes is its own key, filled up with 0xFF: "tea" is 74 65 61 FF ... FF.
// A longer one has its hash and size, and the table keeps its bytes too.
struct alignas(16) WordKey {
  static constexpr u32 kBytes = 16;
  u64 low, high;

  static WordKey of_short(const u8* word, u32 size) {
    static constexpr auto kFills = [] {
      std::array<WordKey, kBytes + 1> fills{};
      for (u32 size = 0; size < fills.size(); ++size)
        for (u32 at = size; at < kBytes; ++at)
          (at < 8 ? fills[size].low : fills[size].high) |= u64{0xFF} << at % 8 * 8;
      return fills;
    }();
    const WordKey& fill = kFills[size];
    return {load<u64>(word) | fill.low, load<u64>(word + 8) | fill.high};
  }
  static WordKey of_long(const u8* word, u32 size) {
    u64 hash = mix(load<u64>(word + size - 16), load<u64>(word + size - 8));
    for (u32 at = 0; at < size - 16; at += 16)
      hash = mix(load<u64>(word + at) + hash, load<u64>(word + at + 8));
    return {hash, size | u64{kFlagged} << 56};
  }

  u32 hash() const {
    u32 quarters[] = {u32(low), u32(low >> 32), u32(high), u32(high >> 32)}, sum = 0;
    for (int i = 0; i < 4; ++i) sum += (quarters[i] ^ quarters[i] >> kKeyFold) * kKeyFactors[i];
    return sum;
  }
  bool operator==(const WordKey& other) const { return !((low ^ other.low) | (high ^ other.high)); }
};

constexpr size_t kWordBlock = 32;

struct alignas(kWordBlock) WordEntry {
  PackedToken tokens[3];
  std::atomic<u32> held;  // set last, which shows the entry to readers
  std::atomic<u64> low, high;

  Held look(const WordKey& key) const {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    u32 found = held.load(std::memory_order_acquire);
    return {WordKey{low.load(kRelaxed), high.load(kRelaxed)} == key ? found : 0};
  }
};

// What a pass needs of a WordTable.
struct WordBlocks {
  const u8* bytes;
  int shift;  // makes an entry's number of a hash

  const PackedToken* tokens(Held held) const {
    return reinterpret_cast<const PackedToken*>(bytes + size_t{held.bits >> 8} * 8);
  }
};

}  // namespace kerastok
