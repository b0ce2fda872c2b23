// tables.BytePairTables.
#pragma once

#include <functional>
#include <unordered_map>

#include "hash_tables.h"
#include "model.h"

namespace kerastok {

class BytePairs : public Model {
 public:
  BytePairs(Reader& in, i32 all_ids) : tokens_(in), index_(tokens_) {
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
    pairs_.build(ranks.empty() ? listed_pairs(merges) : spelled_pairs(ranks));
  }

  void split(const u8* word, u32 size, WordScratch& scratch) const override {
    Buffer<WordToken>& tokens = scratch.tokens;
    i32 whole = whole_words_ ? index_.find(word, size) : -1;
    if (whole >= 0) tokens.push({whole, 0, size});
    else first_symbols(word, size, tokens);
    if (tokens.size() > kShortWord) merge_long(scratch);
    else if (tokens.size() > 1) merge_short(tokens);
    for (WordToken* token = tokens.data(); token != tokens.end(); ++token)
      if (token->id >= id_count_) token->id = missing_id_;
  }

 private:
  static constexpr u32 kShortWord = 96;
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

  i32 result(i32 left, i32 right, u32 rank) const {
    i32 symbol = results_[rank];
    return symbol != kShared ? symbol : shared_results_.at(PairRanks::entry(left, right, rank));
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

  // Symbols are a linked list. Each round scans all pairs, which beats a heap while they are few.
  void merge_short(Buffer<WordToken>& tokens) const {
    const u32 count = tokens.size();
    u32 keys[kShortWord];  // a pair's rank, then the place of its left symbol
    u8 before[kShortWord + 1], after[kShortWord];
    auto key = [&](u32 at) {
      return (after[at] < count ? pairs_.find(tokens[at].id, tokens[after[at]].id) : kNoRank) << 8 |
             at;
    };
    for (u32 at = 0; at < count; ++at) before[at] = at - 1, after[at] = at + 1, keys[at] = key(at);
    for (u32 least; (least = *std::min_element(keys, keys + count)) >> 8 != kNoRank;) {
      u32 left = least & 0xFF, right = after[left];
      tokens[left].id = result(tokens[left].id, tokens[right].id, least >> 8);
      tokens[left].to = tokens[right].to;
      before[after[left] = after[right]] = left;
      keys[right] = kNoRank << 8;
      keys[left] = key(left);
      if (left) keys[before[left]] = key(before[left]);
    }
    keep_linked(tokens, after);
  }

  void merge_long(WordScratch& scratch) const {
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
    keep_linked(tokens, after);
  }

  template <class Link>
  static void keep_linked(Buffer<WordToken>& tokens, const Link* after) {
    WordToken* out = tokens.data();
    for (u32 at = 0; at < tokens.size(); at = after[at]) *out++ = tokens[at];
    tokens.set_end(out);
  }

  Strings tokens_;
  TokenIndex index_;
  CodePointTable symbols_, final_symbols_;
  std::vector<i32> fallback_;
  PairRanks pairs_;
  std::vector<i32> results_;  // by rank; kShared where several tokens have that rank
  std::unordered_map<u64, i32> shared_results_;
  i32 id_count_, missing_id_, unknown_;
  bool byte_level_, fuse_unknown_, whole_words_;
};

}  // namespace kerastok
