// tables.BytePairTables.
#pragma once

#include <functional>
#include <unordered_map>

#include "hash_tables.h"
#include "model.h"

namespace kerastok {

class BytePairs : public Model {
 public:
  BytePairs(Reader in, i32 all_ids) : Model(in, kMaxId), index_(tokens_) {
    i32 last = i32(tokens_.size()) - 1;
    id_count_ = in.number("id_count", 0, all_ids);
    missing_id_ = in.number("missing_id", -1, all_ids - 1);
    byte_level_ = in.flag("byte_level");
    symbols_ = CodePointTable(in["symbols"], -1, last);
    final_symbols_ =
        in.has("final_symbols") ? CodePointTable(in["final_symbols"], -1, last) : symbols_;
    fallback_ = read_fallback(in, tokens_.size());
    unknown_ = in.number("unknown", -1, last);
    fuse_unknown_ = in.flag("fuse_unknown");
    whole_words_ = in.flag("whole_words");
    auto merges = in.numbers("merges", 0, last), ranks = in.numbers("ranks", -1, last);
    auto entries = ranks.empty() ? listed_pairs(merges) : spelled_pairs(ranks);
    pairs_.build(entries);
    for (u32 pair = 0; pair < 256 * 256; ++pair)
      small_pairs_.push_back(pairs_.find(pair / 256, pair % 256));
    if (!symbols_are_bytes()) return;
    for (u32 byte = 0; byte < 256; ++byte) byte_symbols_.push_back(symbols_[byte]);
    if (entries.size() > tokens_.size()) pairs_.build(pairs_that_merge());
  }

  void split(const u8* word, u32 size, WordScratch& scratch) const override {
    first_tokens(word, size, scratch.tokens);
    merge(scratch.tokens, scratch);
    name_missing(scratch.tokens);
  }

  // Each merge waits for the look-ups of the one before, so the words take turns.
  void split_all(PendingWord* words, size_t count, WordScratch& scratch) const override {
    ShortWord all[kMostPending], *busy[kMostPending];
    size_t started = 0;
    for (PendingWord* one = words; one != words + count; ++one) {
      one->tokens.clear();
      first_tokens(one->word, one->size, one->tokens);
      if (one->tokens.size() > kShortWord) merge_long(one->tokens, scratch);
      else start(*(busy[started] = &all[started]), one->tokens), ++started;
    }
    for (size_t left = started; left;) {
      size_t kept = 0;
      for (size_t i = 0; i < left; ++i) kept += choose(*(busy[kept] = busy[i]));
      for (size_t i = 0; i < kept; ++i) merge_chosen(*busy[i]);
      left = kept;
    }
    for (size_t i = 0; i < started; ++i) finish(all[i]);
    for (size_t i = 0; i < count; ++i) name_missing(words[i].tokens);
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
      u64 last = merge(scratch.tokens, scratch);
      if (tokens_.length(token) > 1 && scratch.tokens.size() == 1) entries.push_back(last);
    }
    return entries;
  }

  // Gives the entry of the last pair that it merged.
  u64 merge(Buffer<WordToken>& tokens, WordScratch& scratch) const {
    if (tokens.size() > kShortWord) return merge_long(tokens, scratch);
    ShortWord word;
    u64 last = 0;
    for (start(word, tokens); choose(word);) last = merge_chosen(word);
    return finish(word), last;
  }

  void first_tokens(const u8* word, u32 size, Buffer<WordToken>& tokens) const {
    i32 whole = whole_words_ ? index_.find(word, size) : -1;
    if (whole >= 0) tokens.push({whole, 0, size});
    else first_symbols(word, size, tokens);
  }

  void name_missing(Buffer<WordToken>& tokens) const {
    if (tokens_.size() <= size_t(id_count_)) return;
    for (WordToken* token = tokens.data(); token != tokens.end(); ++token)
      if (token->id >= id_count_) token->id = missing_id_;
  }

  i32 result(u64 entry) const {
    u32 rank = entry & kNoRank;
    return results_[rank] != kShared ? results_[rank] : shared_results_.at(entry);
  }

  void first_symbols(const u8* word, u32 size, Buffer<WordToken>& tokens) const {
    WordToken* out = tokens.room(size);
    if (!byte_symbols_.empty()) {
      for (u32 at = 0; at < size; ++at) out[at] = {byte_symbols_[word[at]], at, at + 1};
      return tokens.set_end(out + size);
    }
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
  // heap while they are few.
  struct ShortWord {
    Buffer<WordToken>* tokens;
    u32 count, chosen;
    u32 keys[kShortWord + 17];  // a pair's rank, then the place of its left symbol
    struct {
      u32 symbol;
      uint16_t before, after;
    } at[kShortWord + 2];
  };
  static constexpr u32 kNoPair = (kNoRank << 8) + simd::kLeastKey;
  static u32 key(u32 rank, u32 at) { return (rank << 8 | at) + simd::kLeastKey; }

  void start(ShortWord& word, Buffer<WordToken>& tokens) const {
    const u32 count = word.count = tokens.size();
    word.tokens = &tokens;
    u32 previous = count ? tokens[0].id : kNoSymbol;
    for (u32 at = 1; at <= count; ++at) {
      u32 symbol = tokens[at - 1].id;
      word.at[at] = {symbol, uint16_t(at - 1), uint16_t(at + 1)};
      word.keys[at - 1] = key(first_rank(previous, symbol), at - 1);
      previous = symbol;
    }
    word.at[0].symbol = word.at[count + 1].symbol = kNoSymbol;
    word.keys[0] = kNoPair;
    std::fill_n(word.keys + count, 16, kNoPair);
  }

  static bool choose(ShortWord& word) {
    return (word.chosen = simd::least(word.keys, word.count)) < kNoPair;
  }

  u64 merge_chosen(ShortWord& word) const {
    auto& at = word.at;
    u32 left = word.chosen & 0xFF, right = at[left].after;
    u32 previous = at[left].before, next = at[right].after;
    u32 rank = (word.chosen - simd::kLeastKey) >> 8;
    u64 entry = PairRanks::entry(at[left].symbol, at[right].symbol, rank);
    u32 symbol = at[left].symbol = result(entry);
    at[left].after = next, at[next].before = left;
    word.keys[right] = kNoPair;
    word.keys[previous] = key(pairs_.find(at[previous].symbol, symbol), previous);
    word.keys[left] = key(pairs_.find(symbol, at[next].symbol), left);
    return entry;
  }

  static void finish(const ShortWord& word) {
    Buffer<WordToken>& tokens = *word.tokens;
    WordToken* out = tokens.data();
    for (u32 at = 1; at <= word.count; at = word.at[at].after)
      *out++ = {i32(word.at[at].symbol), tokens[at - 1].from, tokens[word.at[at].after - 2].to};
    tokens.set_end(out);
  }

  u32 first_rank(u32 left, u32 right) const {
    return (left | right) < 256 ? small_pairs_[left * 256 + right] : pairs_.find(left, right);
  }

  u64 merge_long(Buffer<WordToken>& tokens, WordScratch& scratch) const {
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
  std::vector<i32> fallback_, byte_symbols_;  // the last is empty unless every byte is one symbol
  PairRanks pairs_;
  std::vector<u32> small_pairs_;
  std::vector<i32> results_;  // by rank; kShared where several tokens have that rank
  std::unordered_map<u64, i32> shared_results_;
  i32 id_count_, missing_id_, unknown_;
  bool byte_level_, fuse_unknown_, whole_words_;
};

}  // namespace kerastok
