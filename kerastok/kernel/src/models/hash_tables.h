// The fixed tables that BPE looks things up in: tokens by their bytes, and ranks by pair.
#pragma once

#include "../runtime/huge_pages.h"
#include "../runtime/reader.h"

namespace kerastok {

inline u64 mix(u64 left, u64 right) {
  __uint128_t product = __uint128_t(left ^ 0x9E3779B97F4A7C15) * (right ^ 0xD6E8FEB86659FD93);
  return u64(product) ^ u64(product >> 64);
}

// `bytes` must be in a Buffer.
inline u64 hash_bytes(const u8* bytes, size_t size) {
  u64 hash = size;
  for (; size >= 8; size -= 8, bytes += 8) hash = mix(load<u64>(bytes), hash);
  return mix(load<u64>(bytes) & ((u64{1} << 8 * size) - 1), hash);
}

inline int bits_for(size_t count) { return 64 - __builtin_clzll(count | 1); }

class TokenIndex {
 public:
  explicit TokenIndex(const Strings& tokens)
      : tokens_(tokens), slots_(size_t{2} << bits_for(tokens.size())) {
    for (size_t id = 0; id < tokens.size(); ++id) {
      if (!tokens.length(id)) continue;
      u64 hash = hash_bytes(tokens.data(id), tokens.length(id));
      slots_[slot_for(tokens.data(id), tokens.length(id), hash)] = tag(hash) | (id + 1);
    }
  }

  // -1 if the bytes are no token.
  i32 find(const u8* bytes, size_t size) const {
    return i32(slots_[slot_for(bytes, size, hash_bytes(bytes, size))] & kIdMask) - 1;
  }

 private:
  static constexpr u32 kIdMask = (1 << 21) - 1;
  static u32 tag(u64 hash) { return hash >> 32 & ~kIdMask; }

  size_t slot_for(const u8* bytes, size_t size, u64 hash) const {
    std::string_view text(reinterpret_cast<const char*>(bytes), size);
    for (size_t at = hash;; ++at) {
      u32 slot = slots_[at &= slots_.size() - 1];
      if (!slot || ((slot & ~kIdMask) == tag(hash) && tokens_[(slot & kIdMask) - 1] == text))
        return at;
    }
  }

  const Strings& tokens_;
  Table<u32> slots_;
};

constexpr u32 kNoRank = (1 << 22) - 1;

// A cuckoo table: a pair is in one of two slots, so a look-up has no loop and no branch.
class PairRanks {
 public:
  static u64 entry(u64 left, u64 right, u32 rank) { return (left << 21 | right) << 22 | rank; }

  // Of entries for the same pair, the last holds.
  void build(const std::vector<u64>& entries) {
    int bits = bits_for(entries.size() * 9 / 4);
    for (u64 attempt = 0; !try_build(entries, bits + attempt / 4, attempt); ++attempt)
      require(attempt < 12);
  }

  u32 find(u32 left, u32 right) const {
    u64 key = entry(left, right, 0);
    // A slot of another pair differs above the rank's bits, so it comes out larger than any rank.
    return std::min({slots_[slot(key, 0)] ^ key, slots_[slot(key, 1)] ^ key, u64{kNoRank}});
  }

 private:
  static constexpr u64 kEmpty = ~u64{0};

  size_t slot(u64 entry, int which) const {
    u64 pair = entry >> 22;
    return ((pair ^ pair >> 17) * multipliers_[which]) >> shift_;
  }

  bool try_build(const std::vector<u64>& entries, int bits, u64 attempt) {
    slots_.assign(size_t{1} << bits, kEmpty);
    shift_ = 64 - bits;
    for (int which : {0, 1}) multipliers_[which] = mix(attempt, which) | 1;
    return std::all_of(entries.begin(), entries.end(), [&](u64 entry) { return insert(entry); });
  }

  bool insert(u64 entry) {
    size_t at = slot(entry, 1);
    if ((slots_[at] ^ entry) > kNoRank) at = slot(entry, 0);
    if ((slots_[at] ^ entry) <= kNoRank) slots_[at] = kEmpty;
    for (int moves = 0; moves < 1000; ++moves) {
      std::swap(entry, slots_[at]);
      if (entry == kEmpty) return true;
      at ^= slot(entry, 0) ^ slot(entry, 1);
    }
    return false;
  }

  Table<u64> slots_;
  u64 multipliers_[2];
  int shift_;
};

}  // namespace kerastok
