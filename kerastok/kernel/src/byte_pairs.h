// tables.BytePairTables.
#pragma once

#include <functional>
#include <unordered_map>

#include "hash_tables.h"
#include "model.h"

namespace kerastok {

class BytePairs : public Model {
 public:
  BytePairs(Reader& in, i32 all_ids) : Model(in, kMaxId), index_(tokens_) {
    i32 last = i32(tokens_.size()) - 1;
    id_count_ = in.number(0, all_ids);
    missing_id_ = in.number(-1, all_ids - 1);
    byte_level_ = in.flag();
    symbols_ = CodePointTable(in, -1, last);
    final_symbols_ = CodePointTable(in, -1, last);
    fallback_ = read_fallback(in, tokens_.size());
    unknown_ = in.number(-1, last);
    fuse_unknown_ = in.flag();
    whole_words_ = in.flag();
    auto merges = in.numbers(0, last), ranks = in.numbers(-1, last);
    auto entries = ranks.empty() ? listed_pairs(merges) : spelled_pairs(ranks);
    pairs_.build(entries);
    for (u32 pair = 0; pair < 256 * 256; ++pair)
      small_pairs_.push_back(pairs_.find(pair / 256, pair % 256));
    if (entries.size() > tokens_.size() && symbols_are_bytes()) pairs_.build(pairs_that_merge());
  }

  void split(const u8* word, u32 size, WordScratch& scratch) const override {
    Buffer<WordToken>& tokens = scratch.tokens;
    i32 whole = whole_words_ ? index_.find(word, size) : -1;
    if (whole >= 0) tokens.push({whole, 0, size});
    else first_symbols(word, size, tokens);
    merge(scratch);
    for (WordToken* token = tokens.data(); token != tokens.end(); ++token)
      if (token->id >= id_count_) token->id = missing_id_;
  }

 private:
  static constexpr u32 kShortWord = 250, kNoSymbol = kMaxId + 1;
  static constexpr i32 kShared = -1;

  std::vector<u64> listed_pairs(const std::vector<i32>& merges) {
    require(merges.size() % 3 == 0 && merges.size() / 3 < kNoRank);
    std::vector<u64> entries;
    for (size_t i = 0; i < merges.size(); i += 3) {
      entries.push_back(PairRanks::entry(merges[i], merges[i + 1], i / 3));
      results_.push_back(merges[i + 2]);
    }
    return entries;
  }

  std::vector<u64> spelled_pairs(const std::vector<i32>& ranks) {
    require(ranks.size() == tokens_.size());
    std::vector<u32> uses(ranks.size());
    for (i32 rank : ranks)
      if (rank >= 0) ++uses[rank];
    results_.resize(ranks.size());
    std::vector<u64> entries;
    for (size_t token = 0; token < ranks.size(); ++token) {
      i32 rank = ranks[token];
      if (rank < 0) continue;
      results_[rank] = uses[rank] > 1 ? kShared : token;
      const u8* text = tokens_.data(token);
      size_t size = tokens_.length(token);
      require(size <= 4096);
      for (size_t cut = 1; cut < size; ++cut) {
        i32 left = index_.find(text, cut),
            right = left < 0 ? -1 : index_.find(text + cut, size - cut);
        if (right < 0) continue;
        entries.push_back(PairRanks::entry(left, right, rank));
        if (uses[rank] > 1) shared_results_[entries.back()] = token;
      }
    }
    return entries;
  }

  bool symbols_are_bytes() const {
    for (u32 byte = 0; byte < 256; ++byte)
      if (symbols_[byte] < 0 || symbols_[byte] != final_symbols_[byte]) return false;
    return byte_level_;
  }

  // A token can be spelled by several pairs, but in any word it forms as it does alone. Leaving out
  // the other pairs changes nothing, and makes the table small enough for the processor's cache.
  std::vector<u64> pairs_that_merge() const {
    std::vector<u64> entries;
    WordScratch scratch;
    for (size_t token = 0; token < tokens_.size(); ++token) {
      scratch.tokens.clear();
      first_symbols(tokens_.data(token), tokens_.length(token), scratch.tokens);
      u64 last = merge(scratch);
      if (tokens_.length(token) > 1 && scratch.tokens.size() == 1) entries.push_back(last);
    }
    return entries;
  }

  // Gives the entry of the last pair that it merged.
  u64 merge(WordScratch& scratch) const {
    size_t count = scratch.tokens.size();
    return count > kShortWord ? merge_long(scratch) : count > 1 ? merge_short(scratch.tokens) : 0;
  }

  i32 result(u64 entry) const {
    u32 rank = entry & kNoRank;
    return results_[rank] != kShared ? results_[rank] : shared_results_.at(entry);
  }

  void first_symbols(const u8* word, u32 size, Buffer<WordToken>& tokens) const {
    WordToken* out = tokens.room(size);
    u32 unknown_end = -1;
    for (u32 from = 0, to; from < size; from = to) {
      to = from + (byte_level_ ? 1 : utf8::length(word[from]));
      u32 unit = byte_level_ ? word[from] : utf8::decode(word + from);
      i32 symbol = (to == size ? final_symbols_ : symbols_)[unit];
      if (symbol >= 0) {
        *out++ = {symbol, from, to};
      } else if (!fallback_.empty()) {
        for (u32 at = from; at < to; ++at) *out++ = {fallback_[word[at]], at, at + 1};
      } else if (unknown_ >= 0) {
        if (fuse_unknown_ && unknown_end == from) out[-1].to = to;
        else *out++ = {unknown_, from, to};
        unknown_end = to;
      }
    }
    tokens.set_end(out);
  }

  // Symbols are a linked list, with a dummy at each end. Each round scans all pairs, which beats a
  // heap while they are few, and does so while the two new pairs' ranks are on their way.
  u64 merge_short(Buffer<WordToken>& tokens) const {
    const u32 count = tokens.size();
    u32 symbols[kShortWord + 2], before[kShortWord + 2], after[kShortWord + 2];
    u32 keys[kShortWord + 16];  // a pair's rank, then the place of its left symbol
    auto key = [](u32 rank, u32 at) { return (rank << 8 | at) + simd::kLeastKey; };
    const u32 none = key(kNoRank, 0);
    symbols[0] = symbols[count + 1] = kNoSymbol;
    for (u32 at = 1; at <= count; ++at)
      symbols[at] = tokens[at - 1].id, before[at] = at - 1, after[at] = at + 1;
    for (u32 at = 1; at < count; ++at) keys[at] = key(first_rank(symbols[at], symbols[at + 1]), at);
    keys[0] = none;
    std::fill_n(keys + count, 16, none);
    u64 last = 0;
    for (u32 least = simd::least(keys, count); least < none;) {
      u32 left = least & 0xFF, right = after[left], previous = before[left], next = after[right];
      last = PairRanks::entry(symbols[left], symbols[right], (least - simd::kLeastKey) >> 8);
      u32 symbol = result(last);
      keys[previous] = keys[left] = keys[right] = none;
      least = simd::least(keys, count);
      keys[previous] = key(pairs_.find(symbols[previous], symbol), previous);
      keys[left] = key(pairs_.find(symbol, symbols[next]), left);
      least = std::min({least, keys[previous], keys[left]});
      symbols[left] = symbol, after[left] = next, before[next] = left;
    }
    WordToken* out = tokens.data();
    for (u32 at = 1; at <= count; at = after[at])
      *out++ = {i32(symbols[at]), tokens[at - 1].from, tokens[after[at] - 2].to};
    tokens.set_end(out);
    return last;
  }

  u32 first_rank(u32 left, u32 right) const {
    return (left | right) < 256 ? small_pairs_[left * 256 + right] : pairs_.find(left, right);
  }

  u64 merge_long(WordScratch& scratch) const {
    Buffer<WordToken>& tokens = scratch.tokens;
    Buffer<u64>& heap = scratch.heap;
    const u32 count = tokens.size();
    u32 *before = scratch.before.resize(count + 1), *after = scratch.after.resize(count);
    u32* ranks = scratch.ranks.resize(count);
    auto offer = [&](u32 at) {
      ranks[at] = after[at] < count ? pairs_.find(tokens[at].id, tokens[after[at]].id) : kNoRank;
      if (ranks[at] == kNoRank) return;
      heap.push(u64{ranks[at]} << 32 | at);
      std::push_heap(heap.data(), heap.end(), std::greater());
    };
    heap.clear();
    for (u32 at = 0; at < count; ++at) before[at] = at - 1, after[at] = at + 1, offer(at);
    u64 last = 0;
    while (heap.size()) {
      u32 left = u32(heap[0]), rank = heap[0] >> 32, right = after[left];
      std::pop_heap(heap.data(), heap.end(), std::greater());
      heap.set_end(heap.end() - 1);
      if (ranks[left] != rank) continue;  // the pair has changed since
      tokens[left].id = result(last = PairRanks::entry(tokens[left].id, tokens[right].id, rank));
      tokens[left].to = tokens[right].to;
      before[after[left] = after[right]] = left;
      ranks[right] = kNoRank;
      offer(left);
      if (left) offer(before[left]);
    }
    WordToken* out = tokens.data();
    for (u32 at = 0; at < tokens.size(); at = after[at]) *out++ = tokens[at];
    tokens.set_end(out);
    return last;
  }

  TokenIndex index_;
  CodePointTable symbols_, final_symbols_;
  std::vector<i32> fallback_;
  PairRanks pairs_;
  std::vector<u32> small_pairs_;
  std::vector<i32> results_;  // by rank; kShared where several tokens have that rank
  std::unordered_map<u64, i32> shared_results_;
  i32 id_count_, missing_id_, unknown_;
  bool byte_level_, fuse_unknown_, whole_words_;
};

}  // namespace kerastok
