// One thread's memory of the words it has split. It starts again when it is full.
#pragma once

#include <array>

#include "hash_tables.h"
#include "model.h"

namespace kerastok {

class WordCache {
 public:
  static constexpr u32 kMaxWordBytes = 255;
  static constexpr u32 kInlineTokens = 3;

  // A word of up to 16 bytes is its own key, filled up with 0xFF.
  struct Key {
    u64 low, high;
    bool operator==(const Key& other) const { return !((low ^ other.low) | (high ^ other.high)); }
  };
  // A token is stored as `id * 256 + bytes`. If there are more than fit, or the word is longer than
  // its key, `count` is negative and `tokens[0]` says where the tokens and then the word are.
  struct alignas(32) Entry {
    Key key;
    i32 tokens[kInlineTokens];
    i32 count;
  };
  struct Tokens {
    const i32* first;  // null if the word is not there
    u32 count;
  };

  // Words longer than 16 bytes all get a key that no entry has.
  static Key short_key(const u8* word, u32 size) {
    static constexpr auto kFill = [] {
      std::array<Key, 18> fill{};
      for (int size = 0; size < 18; ++size)
        for (int at = size % 17; at < 16; ++at)
          (at < 8 ? fill[size].low : fill[size].high) |= u64{0xFF} << at % 8 * 8;
      return fill;
    }();
    const Key& fill = kFill[std::min(size, 17u)];
    return {load<u64>(word) | fill.low, load<u64>(word + 8) | fill.high};
  }
  static u32 hash(const Key& key) { return mix(key.low, key.high); }

  const Entry& home(u32 hash) const { return entries_[hash & mask_]; }

  Tokens find(const u8* word, u32 size) {
    Key key = full_key(word, size);
    u32 first = hash(key) & mask_;
    for (u32 at = first; entries_[at].count; at = (at + 1) & mask_) {
      if (!(entries_[at].key == key)) continue;
      // The next look at this word then finds it in its home.
      std::swap(entries_[at], entries_[first]);
      const Entry& entry = entries_[first];
      if (entry.count > 0) return {entry.tokens, u32(entry.count)};
      const i32* tokens = &overflow_[entry.tokens[0]];
      if (size <= 16 || !std::memcmp(tokens - entry.count, word, size))
        return {tokens, u32(-entry.count)};
      break;
    }
    return {};
  }

  // Keeps the word only if its tokens follow each other with no gap or overlap.
  void insert(const u8* word, u32 size, const Buffer<WordToken>& tokens) {
    i32 count = tokens.size();
    for (i32 i = 0; i < count; ++i)
      if (tokens[i].from != (i ? tokens[i - 1].to : 0)) return;
    if (!count) return;
    make_room();
    Entry entry{full_key(word, size), {}, count};
    i32* packed = entry.tokens;
    if (size > 16 || count > i32(kInlineTokens)) {
      u32 items = count + (size > 16 ? (size + 3) / 4 : 0);
      packed = overflow_.room(items);
      entry.tokens[0] = overflow_.size();
      entry.count = -count;
      if (size > 16) std::memcpy(packed + count, word, size);
      overflow_.set_end(packed + items);
    }
    for (i32 i = 0; i < count; ++i)
      packed[i] = tokens[i].id * 256 + i32(tokens[i].to - tokens[i].from);
    place(entry);
    ++used_;
  }

 private:
  static constexpr size_t kFirstEntries = 1 << 10, kMaxEntries = 1 << 19, kMaxOverflow = 1 << 22;

  static Key full_key(const u8* word, u32 size) {
    return size <= 16 ? short_key(word, size) : Key{hash_bytes(word, size) << 8 | 0xFE, size};
  }

  void place(const Entry& entry) {
    u32 at = hash(entry.key) & mask_;
    while (entries_[at].count) at = (at + 1) & mask_;
    entries_[at] = entry;
  }

  void make_room() {
    bool crowded = used_ * 2 >= entries_.size();
    if (overflow_.size() > kMaxOverflow - 2 * kMaxWordBytes ||
        (crowded && entries_.size() == kMaxEntries)) {
      std::fill(entries_.begin(), entries_.end(), Entry{});
      overflow_.clear();
      used_ = 0;
    } else if (crowded) {
      Table<Entry> old(entries_.size() * 8);
      old.swap(entries_);
      mask_ = entries_.size() - 1;
      for (const Entry& entry : old)
        if (entry.count) place(entry);
    }
  }

  Table<Entry> entries_ = Table<Entry>(kFirstEntries);
  Buffer<i32> overflow_;
  u32 mask_ = kFirstEntries - 1;
  size_t used_ = 0;
};

}  // namespace kerastok
