// The words that have been split, with their tokens. All threads read and add at once, with no
// lock: an entry never changes once it is there.
//
// When the table fills, a new one takes over, and the full one stays behind it. A word that comes
// up again is copied forward; the others go when the next table takes over. So the cache grows with
// the work, keeps its frequent words, and counts nothing on a hit.
#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

#include "../runtime/fork.h"
#include "hash_tables.h"
#include "model.h"

namespace kerastok {

struct KeyedWord {
  WordKey key;
  const u8* bytes;
  u32 hash;
  uint16_t size, index;  // the second is its place in a batch

  KeyedWord(const u8* bytes, u32 size, u32 index, WordKey key)
      : key(key), bytes(bytes), hash(key.hash()), size(size), index(index) {}
  bool is_long() const { return size > WordKey::kBytes; }
};

// A hash table in blocks of 32 bytes. The first half are entries. The second half is the overflow,
// for the tokens of words that have more than three, and for the tokens and bytes of long words.
// Either way a word's tokens start a block, so that one copy of 32 bytes fetches up to eight.
class WordTable {
 public:
  static constexpr u32 kMaxWordBytes = 255;

  using Entry = WordEntry;
  // Room that one thread has set aside, so that threads seldom meet at the counters.
  struct Allowance {
    size_t entries = 0, overflow_at = 0, overflow_end = 0;
  };

  explicit WordTable(int bits)
      : bits_(bits), blocks_(size_t{2} << bits), drawn_overflow_(entry_count() + kMostProbes) {
    blocks_.take_pages(entry_count());
  }

  int bits() const { return bits_; }
  WordBlocks view() const { return {reinterpret_cast<const u8*>(blocks_.data()), 32 - bits_}; }
  Entry* home(u32 hash) const { return &blocks_[hash >> (32 - bits_)]; }
  bool is_full() const { return full_.load(std::memory_order_relaxed); }
  // True for one thread of each process: a forked child lacks the thread that its parent chose.
  bool choose_to_replace() { return replacer_.exchange(getpid()) != getpid(); }

  Held find(const KeyedWord& word) const {
    const Entry* entry = home(word.hash);
    for (const Entry* end = entry + kMostProbes; entry != end; ++entry) {
      Held held = entry->look(word.key);
      if (held && (!word.is_long() || !held.count() ||
                   !std::memcmp(view().tokens(held) + held.count(), word.bytes, word.size)))
        return held;
      if (!entry->held.load(std::memory_order_relaxed)) break;
    }
    return {};
  }

  // `tally` is the low byte of a Held. With no tokens, the entry says that the word is not kept.
  Held insert(const KeyedWord& word, const PackedToken* tokens, u8 tally, Allowance& own) {
    const size_t token_bytes = Held{tally}.count() * sizeof *tokens;
    const size_t word_bytes = word.is_long() ? word.size : 0;
    const bool fits = token_bytes + word_bytes <= sizeof Entry::tokens;
    const size_t blocks = fits ? 0 : (token_bytes + word_bytes + kWordBlock - 1) / kWordBlock;
    Entry* entry = draw(own, blocks) ? claim(word) : nullptr;
    if (!entry) return {};
    Entry* first = fits ? entry : &blocks_[own.overflow_at];
    own.overflow_at += blocks;
    if (fits) {
      std::memcpy(entry->tokens, tokens, sizeof Entry::tokens);
    } else {
      std::memcpy(reinterpret_cast<u8*>(first), tokens, token_bytes);
      std::memcpy(reinterpret_cast<u8*>(first) + token_bytes, word.bytes, word_bytes);
    }
    Held held{u32((first - blocks_.data()) * kWordBlock / 8) << 8 | tally};
    entry->held.store(held.count() ? held.bits : kNoTokens, std::memory_order_release);
    return held;
  }

 private:
  static constexpr u32 kMostProbes = 32;  // so that words made to collide cost linear time
  static constexpr u32 kNoTokens = 256;
  static constexpr size_t kEntriesDrawn = 64, kBlocksDrawn = 256;

  size_t entry_count() const { return size_t{1} << bits_; }

  // False if there is no room for one more entry and `blocks` of overflow. Half the entries stay
  // empty, which keeps searches short.
  bool draw(Allowance& own, size_t blocks) {
    if (!own.entries) {
      if ((drawn_entries_ += kEntriesDrawn) > entry_count() / 2) return full_ = true, false;
      own.entries = kEntriesDrawn;
    }
    if (own.overflow_at + blocks > own.overflow_end) {
      size_t end = drawn_overflow_ += kBlocksDrawn;
      if (end > blocks_.size()) return full_ = true, false;
      own.overflow_at = end - kBlocksDrawn, own.overflow_end = end;
    }
    return --own.entries, true;
  }

  Entry* claim(const KeyedWord& word) {
    Entry* entry = home(word.hash);
    for (Entry* end = entry + kMostProbes; entry != end; ++entry) {
      u32 free = 0;
      if (entry->held.load(std::memory_order_relaxed) ||
          !entry->held.compare_exchange_strong(free, kNoTokens, std::memory_order_relaxed))
        continue;
      entry->low.store(word.key.low, std::memory_order_relaxed);
      entry->high.store(word.key.high, std::memory_order_relaxed);
      return entry;
    }
    return nullptr;
  }

  int bits_;
  Table<Entry> blocks_;
  std::atomic<bool> full_{false};
  alignas(64) std::atomic<size_t> drawn_entries_{0}, drawn_overflow_;
  std::atomic<pid_t> replacer_{0};
};

// The two tables that are in use. A thread that holds them keeps them alive.
struct WordTables {
  std::shared_ptr<WordTable> young, old;
  size_t number = 1;  // counts the tables that there have been
};

class WordCache {
 public:
  // A table of 2^20 entries holds half a million words in at most 64 MiB.
  static constexpr int kLeastBits = 12, kMostFirstBits = 18, kMostBits = 20;

  // The first table has room for the `words` that it starts with, and for those of a small corpus.
  explicit WordCache(size_t words)
      : tables_{std::make_shared<WordTable>(
                    std::clamp(bits_for(5 * words), kLeastBits, kMostFirstBits)),
                {}} {}

  WordTables tables() const {
    ProcessLock lock;
    return tables_;
  }

  // One thread makes the next table. The others go on with the full one until that is ready.
  WordTables tables_after(const WordTables& full) {
    if (full.young->choose_to_replace()) {
      int bits = std::min(full.young->bits() + 2, kMostBits);
      WordTables next{std::make_shared<WordTable>(bits), full.young, full.number + 1};
      ProcessLock lock;
      if (tables_.number == full.number) std::swap(tables_, next);
    }
    return tables();
  }

 private:
  WordTables tables_;
};

}  // namespace kerastok
