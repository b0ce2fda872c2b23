// The fixed tables that BPE looks things up in: tokens by their bytes, and ranks by pair.
#pragma once

#include <unordered_map>

#include "../runtime/huge_pages.h"
#include "../runtime/reader.h"

namespace kerastok {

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
    slots_.take_pages(slots_.size());
    for (size_t id = 0; id < tokens.size(); ++id) {
      if (size_t later = id + 16; later < tokens.size())
        prefetch(tokens.data(later), tokens.length(later));
      if (!tokens.length(id)) continue;
      u64 hash = hash_bytes(tokens.data(id), tokens.length(id));
      slots_[slot_for(tokens.data(id), tokens.length(id), hash)] = tag(hash) | (id + 1);
    }
  }

  void prefetch(const u8* bytes, size_t size) const {
    __builtin_prefetch(&slots_[hash_bytes(bytes, size) & (slots_.size() - 1)]);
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

// A pair hashes to one cache line of eight slots, which are compared at once. The few pairs that
// find their line full go to a map.
class PairRanks {
 public:
  explicit PairRanks(size_t pairs = 0) : lines_(std::max<size_t>(pairs / 3, 1024)) {
    lines_.take_pages(lines_.size());
  }

  static u64 key(u64 left, u64 right) { return left << 21 | right; }

  // The key times an odd number, in its top 42 bits: no two pairs have the same. The top ten or
  // more of them follow from the line, so a slot keeps only the other 32, and a match is never
  // false.
  using Question = u64;

  // Starts fetching the line, so that an `answer` some time later needn't wait.
  Question ask(u32 left, u32 right) const {
    const Question question = key(left, right) * (0x9E3779B97F4A7C15 << 22);
    __builtin_prefetch(&line_of(question));
    return question;
  }

  u32 answer(Question question) const {
    const Line& line = line_of(question);
    const u32 tag = tag_of(question);
    Four found =
        (Four(line.tags[0] == tag) & line.merits[0]) | (Four(line.tags[1] == tag) & line.merits[1]);
    auto halves = load<std::array<u64, 2>>(&found);
    const u64 either = halves[0] | halves[1];
    const u32 merit = u32(either) | either >> 32;
    return kNoRank - (__builtin_expect(line.merits[1][3], 0) && !merit ? spilled(question) : merit);
  }

  u32 find(u32 left, u32 right) const { return answer(ask(left, right)); }

  void insert(u32 left, u32 right, u32 rank) {
    const Question question = ask(left, right);
    if (answer(question) != kNoRank) return;
    Line& line = line_of(question);
    Four taken = Four(line.merits[0] != 0) + Four(line.merits[1] != 0);  // true is -1
    const u32 slot = -(taken[0] + taken[1] + taken[2] + taken[3]);
    if (slot == 8) return void(spilled_[question] = kNoRank - rank);
    line.tags[slot / 4][slot % 4] = tag_of(question),
                               line.merits[slot / 4][slot % 4] = kNoRank - rank;
  }

 private:
  using Four = u32 __attribute__((vector_size(16)));
  struct Line {
    Four tags[2], merits[2];  // a merit is kNoRank less the rank, so an empty slot's is 0
  };

  Line& line_of(Question question) const { return lines_[(question >> 32) * lines_.size() >> 32]; }
  static u32 tag_of(Question question) { return question >> 22; }

  [[gnu::noinline]] u32 spilled(Question question) const {
    auto found = spilled_.find(question);
    return found == spilled_.end() ? 0 : found->second;
  }

  Table<Line> lines_;
  std::unordered_map<Question, u32> spilled_;
};

}  // namespace kerastok
