// BPE's inner loop: merges the pair of lowest rank, the leftmost of equals, until none is left.
// With the ranks (e, a) 0 and (t, ea) 1, "t e a" becomes "t ea" and then "tea".
#pragma once

#include <functional>

#include "hash_tables.h"
#include "model.h"

namespace kerastok {

class Merges {
 public:
  Merges() = default;
  Merges(size_t pairs, size_t ranks) : ranks_(pairs), results_(ranks, kUnset) {}

  void add(u32 left, u32 right, u32 rank, i32 result) {
    ranks_.insert(left, right, rank);
    if ((left | right) < 256) small_ranks_[left * 256 + right] = rank;
    ranks_are_results_ &= i32(rank) == result;
    if (results_[rank] == kUnset) results_[rank] = result;
    else if (results_[rank] != result) other_results_[PairRanks::key(left, right)] = result;
  }
  void prefetch(u32 left, u32 right) const { ranks_.ask(left, right); }

  // Each word's tokens are its first symbols, and become its last. A merge waits for the look-ups
  // of the one before, which seldom hit the processor's cache; so the words take turns.
  void merge(Word* words, size_t count, WordScratch& scratch) const {
    ShortWord all[kMostWords], *busy[kMostWords];
    size_t started = 0;
    u32* keys = scratch.keys.resize(count * cells_for(kShortWord));
    Symbol* symbols = scratch.symbols.resize(count * cells_for(kShortWord));
    for (Word* word = words; word != words + count; ++word) {
      const u32 size = word->tokens.size();
      if (size > kShortWord) merge_long(word->tokens, scratch);
      if (size > kShortWord || size < 2) continue;
      ShortWord& one = *(busy[started] = &all[started]);
      one.tokens = &word->tokens, one.keys = keys, one.symbols = symbols, one.count = size;
      start(one);
      ++started, keys += cells_for(size), symbols += cells_for(size);
    }
    for (size_t left = started; left;) {
      size_t kept = 0;
      for (size_t i = 0; i < left; ++i) kept += choose(*(busy[kept] = busy[i]));
      for (size_t i = 0; i < kept; ++i) merge_chosen(*busy[i]);
      for (size_t i = 0; i < kept; ++i) rank_new_pairs(*busy[i]);
      left = kept;
    }
    for (size_t i = 0; i < started; ++i) finish(all[i]);
  }

 private:
  using Symbol = WordScratch::Symbol;
  static constexpr u32 kShortWord = 254, kNoSymbol = kMaxId + 1;
  static constexpr i32 kUnset = -1;

  // Symbols are a linked list from 1 on, with a dummy at each end. Each round scans all pairs,
  // which beats a heap while they are few.
  struct ShortWord {
    Buffer<WordToken>* tokens;
    u32* keys;  // for the pair that starts at each symbol
    Symbol* symbols;
    u32 count, chosen;
    PairRanks::Question new_pairs[2];
  };
  static size_t cells_for(size_t symbols) { return (symbols + 2 + 15) / 16 * 16; }

  // The least key is that of the pair to merge: the rank comes first, and then the place.
  static u32 key(u32 rank, u32 at) { return (rank << 8 | at) + simd::kLeastKey; }
  static u32 rank_of(u32 key) { return (key - simd::kLeastKey) >> 8; }
  static constexpr u32 kNoPair = (kNoRank << 8) + simd::kLeastKey;

  void start(const ShortWord& word) const {
    const WordToken* tokens = word.tokens->data();
    for (u32 at = 0; at < word.count; at += 16) std::fill_n(word.keys + at, 16, kNoPair);
    u32 left = tokens[0].id;
    word.symbols[1] = {left, 0, 2};
    for (u32 at = 1; at < word.count; ++at) {
      const u32 right = tokens[at].id;
      word.symbols[at + 1] = {right, uint16_t(at), uint16_t(at + 2)};
      bool small = (left | right) < 256;
      word.keys[at] = key(small ? small_ranks_[left * 256 + right] : ranks_.find(left, right), at);
      left = right;
    }
    word.symbols[0].id = word.symbols[word.count + 1].id = kNoSymbol;
  }

  bool choose(ShortWord& word) const {
    word.chosen = simd::least(word.keys, word.count);
    if (!ranks_are_results_)
      __builtin_prefetch(results_.data() + (word.chosen < kNoPair ? rank_of(word.chosen) : 0));
    return word.chosen < kNoPair;
  }

  void merge_chosen(ShortWord& word) const {
    Symbol* symbols = word.symbols;
    const u32 left = word.chosen & 0xFF, right = symbols[left].after;
    const u32 previous = symbols[left].before, next = symbols[right].after;
    const u32 merged = result(symbols[left].id, symbols[right].id, rank_of(word.chosen));
    symbols[left].id = merged, symbols[left].after = next, symbols[next].before = left;
    word.keys[right] = kNoPair;
    // At a word's ends, it always asks for the same absent pair, which stays in the cache.
    const u32 before = symbols[previous].id, after = symbols[next].id;
    word.new_pairs[0] = ranks_.ask(before, merged | (before == kNoSymbol) * kNoSymbol);
    word.new_pairs[1] = ranks_.ask(merged | (after == kNoSymbol) * kNoSymbol, after);
  }

  void rank_new_pairs(const ShortWord& word) const {
    const u32 left = word.chosen & 0xFF, previous = word.symbols[left].before;
    word.keys[previous] = key(ranks_.answer(word.new_pairs[0]), previous);
    word.keys[left] = key(ranks_.answer(word.new_pairs[1]), left);
  }

  static void finish(const ShortWord& word) {
    WordToken *tokens = word.tokens->data(), *out = tokens;
    for (u32 at = 1, next; at <= word.count; at = next) {
      next = word.symbols[at].after;
      *out++ = {i32(word.symbols[at].id), tokens[at - 1].from, tokens[next - 2].to};
    }
    word.tokens->set_end(out);
  }

  i32 result(u32 left, u32 right, u32 rank) const {
    if (ranks_are_results_) return rank;
    if (other_results_.empty()) return results_[rank];
    auto other = other_results_.find(PairRanks::key(left, right));
    return other == other_results_.end() ? results_[rank] : other->second;
  }

  // With a heap of pairs, a word of any length takes n log n.
  void merge_long(Buffer<WordToken>& tokens, WordScratch& scratch) const {
    Buffer<u64>& heap = scratch.heap;
    const u32 count = tokens.size();
    u32 *before = scratch.before.resize(count + 1), *after = scratch.after.resize(count);
    u32* ranks = scratch.ranks.resize(count);
    auto offer = [&](u32 at) {
      ranks[at] = after[at] < count ? ranks_.find(tokens[at].id, tokens[after[at]].id) : kNoRank;
      if (ranks[at] == kNoRank) return;
      heap.push(u64{ranks[at]} << 32 | at);
      std::push_heap(heap.data(), heap.end(), std::greater());
    };
    heap.clear();
    for (u32 at = 0; at < count; ++at) before[at] = at - 1, after[at] = at + 1, offer(at);
    while (heap.size()) {
      u32 left = u32(heap[0]), rank = heap[0] >> 32, right = after[left];
      std::pop_heap(heap.data(), heap.end(), std::greater());
      heap.set_end(heap.end() - 1);
      if (ranks[left] != rank) continue;  // the pair has changed since
      tokens[left].id = result(tokens[left].id, tokens[right].id, rank);
      tokens[left].to = tokens[right].to;
      before[after[left] = after[right]] = left;
      ranks[right] = kNoRank;
      offer(left);
      if (left) offer(before[left]);
    }
    WordToken* out = tokens.data();
    for (u32 at = 0; at < tokens.size(); at = after[at]) *out++ = tokens[at];
    tokens.set_end(out);
  }

  PairRanks ranks_;
  std::vector<u32> small_ranks_ = std::vector<u32>(256 * 256, kNoRank);  // of the first 256 symbols
  std::vector<i32> results_;                                             // by rank
  std::unordered_map<u64, i32> other_results_;  // by pair, where tokens share a rank
  bool ranks_are_results_ = true;               // which saves a look-up for each merge
};

}  // namespace kerastok
