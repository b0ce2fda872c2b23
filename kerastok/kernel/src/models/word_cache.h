// The words that have been split, with their tokens. All threads read and add at once, with no
// lock: an entry never changes once it is there, and a full cache is replaced as a whole.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "../runtime/fork.h"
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
  };
  // Where a word's tokens are: 256 times their place in `cells()`, plus their count. 0 is nowhere.
  using Held = u32;
  // A token is stored as `id * 256 + bytes`. If there are more than fit, or the word is longer than
  // its key, the tokens and then the word are in the overflow, which follows the entries.
  // A writer takes an entry by setting `low`, and shows it to readers by setting `held`.
  struct alignas(32) Entry {
    std::atomic<u64> low, high;
    i32 tokens[kInlineTokens];
    std::atomic<Held> held;

    Held look(const Key& key) const {
      constexpr auto kRelaxed = std::memory_order_relaxed;
      Held found = held.load(std::memory_order_acquire);
      return (low.load(kRelaxed) ^ key.low) | (high.load(kRelaxed) ^ key.high) ? 0 : found;
    }
  };
  // Room that one thread has set aside, so that threads seldom meet at the counters.
  struct Allowance {
    size_t entries = 0, overflow_at = 0, overflow_end = 0;
  };

  explicit WordCache(size_t words)
      : mask_((2 << std::clamp(bits_for(words), kLeastBits, kMostBits)) - 1),
        entries_(capacity() * 3),
        drawn_overflow_(capacity() * 2 * kCellsPerEntry) {}

  size_t capacity() const { return mask_ / 2 + 1; }
  const i32* cells() const { return reinterpret_cast<const i32*>(entries_.data()); }
  bool is_full() const { return full_.load(std::memory_order_relaxed); }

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
  static u32 hash(const Key& key) {
    u64 sum = key.low * 0x9E3779B97F4A7C15 + key.high * 0xD6E8FEB86659FD93;
    return __builtin_bswap32(sum >> 32);
  }

  // Where words start their search. A loop keeps this copy in registers.
  struct Homes {
    const Entry* entries;
    u32 mask;
    const Entry& operator[](u32 hash) const { return entries[hash & mask]; }
  };
  Homes homes() const { return {entries_.data(), mask_}; }

  Held find(const u8* word, u32 size) const {
    Key key = full_key(word, size);
    for (u32 at = hash(key), end = at + kMostProbes; at != end; ++at) {
      const Entry& entry = homes()[at];
      if (!entry.held.load(std::memory_order_relaxed)) break;
      Held held = entry.look(key);
      if (held && (size <= 16 || !std::memcmp(cells() + held / 256 + held % 256, word, size)))
        return held;
    }
    return 0;
  }

  // Keeps the word only if its tokens follow each other with no gap or overlap.
  Held insert(const u8* word, u32 size, const Buffer<WordToken>& tokens, Allowance& own) {
    i32 count = tokens.size();
    Key key = full_key(word, size);
    bool is_inline = size <= 16 && count <= i32(kInlineTokens);
    // Tokens are read four at a time, which must not reach into another word's.
    u32 items = is_inline ? 0 : (count + (size > 16 ? (size + 3) / 4 : 0) + 3) / 4 * 4;
    for (i32 i = 0; i < count; ++i)
      if (tokens[i].from != (i ? tokens[i - 1].to : 0)) return 0;
    if (!count || !key.low || !draw(own, items)) return 0;
    Entry* entry = claim(key);
    if (!entry) return 0;
    i32* packed = is_inline ? entry->tokens : const_cast<i32*>(cells()) + own.overflow_at;
    own.overflow_at += items;
    if (size > 16) std::memcpy(packed + count, word, size);
    for (i32 i = 0; i < count; ++i)
      packed[i] = tokens[i].id * 256 + i32(tokens[i].to - tokens[i].from);
    Held held = (packed - cells()) * 256 + count;
    entry->held.store(held, std::memory_order_release);
    return held;
  }

 private:
  static constexpr int kLeastBits = 11, kMostBits = 18;
  static constexpr u32 kMostProbes = 32;  // so that words made to collide cost linear time
  static constexpr size_t kCellsPerEntry = sizeof(Entry) / 4, kEntriesDrawn = 64,
                          kOverflowDrawn = 1024;

  static Key full_key(const u8* word, u32 size) {
    return size <= 16 ? short_key(word, size) : Key{hash_bytes(word, size) << 8 | 0xFE, size};
  }

  // False if the cache has no room for one more entry and `items` of overflow.
  bool draw(Allowance& own, size_t items) {
    if (is_full()) return false;
    if (!own.entries) {
      if ((drawn_entries_ += kEntriesDrawn) > capacity()) return full_ = true, false;
      own.entries = kEntriesDrawn;
    }
    if (own.overflow_at + items > own.overflow_end) {
      size_t end = drawn_overflow_ += kOverflowDrawn;
      if (end > entries_.size() * kCellsPerEntry) return full_ = true, false;
      own.overflow_at = end - kOverflowDrawn, own.overflow_end = end;
    }
    return --own.entries, true;
  }

  Entry* claim(const Key& key) {
    for (u32 at = hash(key), end = at + kMostProbes; at != end; ++at) {
      Entry& entry = entries_[at & mask_];
      u64 free = 0;
      if (entry.low.load(std::memory_order_relaxed) ||
          !entry.low.compare_exchange_strong(free, key.low, std::memory_order_relaxed))
        continue;
      entry.high.store(key.high, std::memory_order_relaxed);
      return &entry;
    }
    return nullptr;
  }

  u32 mask_;
  Table<Entry> entries_;
  std::atomic<bool> full_{false};
  alignas(64) std::atomic<size_t> drawn_entries_{0}, drawn_overflow_;
};

// Holds the cache that is in use. The first starts out with the vocabulary's own words.
class SharedCache {
 public:
  explicit SharedCache(const Model& model)
      : current_(std::make_shared<WordCache>(model.tokens().size() * 8)) {
    const Strings& words = model.tokens();
    WordScratch scratch;
    WordCache::Allowance allowance;
    for (size_t id = 0; id < std::min(words.size(), current_->capacity() / 2); ++id) {
      const u8* word = words.data(id);
      size_t size = words.length(id);
      if (!size || size > 16 || !simd::well_formed(word, size)) continue;
      scratch.tokens.clear();
      model.split(word, size, scratch);
      current_->insert(word, size, scratch.tokens, allowance);
    }
  }

  std::shared_ptr<WordCache> current() {
    ProcessLock lock;
    if (current_->is_full()) current_ = std::make_shared<WordCache>(current_->capacity() * 4);
    return current_;
  }

 private:
  std::shared_ptr<WordCache> current_;
};

}  // namespace kerastok
