// tables.UnigramTables.
#pragma once

#include <cmath>

#include "model.h"
#include "trie.h"

namespace kerastok {

class Unigram : public Model {
 public:
  Unigram(Reader in, i32 id_count)
      : Model(in, id_count),
        trie_(tokens_),
        scores_(in.array<double>("scores")),
        unknown_id_(in.number("unknown_id", 0, i32(tokens_.size()) - 1)),
        fallback_(read_fallback(in, tokens_.size())),
        single_precision_(in.flag("single_precision")) {
    require(scores_.size() == tokens_.size());
    scores_.push_back(in.real("unknown_score"));
    tokens_.require_text();
  }

  void split(const u8* word, u32 size, WordScratch& scratch) const override {
    if (single_precision_) find_best_path<float>(word, size, scratch);
    else find_best_path<double>(word, size, scratch);
    const u32 *starts = scratch.before.data(), *ids = scratch.ranks.data();
    Buffer<WordToken>& out = scratch.tokens;
    for (u32 to = size, from; to; to = from) {
      i32 id = ids[to];
      for (from = starts[to]; id == unknown_id_ && from && i32(ids[from]) == id;)
        from = starts[from];
      std::string_view text(reinterpret_cast<const char*>(word + from), to - from);
      if (id != unknown_id_ || fallback_.empty() || text == tokens_[id]) out.push({id, from, to});
      else
        for (u32 at = to; at-- > from;) out.push({fallback_[word[at]], from, to});
    }
    std::reverse(out.data(), out.end());
  }

 private:
  static constexpr u32 kUnreached = -1;
  static constexpr float kResetScore = 100000;

  // For each end position: where its best last token starts (`before`), and that token (`ranks`).
  template <class Score>
  void find_best_path(const u8* word, u32 size, WordScratch& scratch) const {
    u32 *starts = scratch.before.resize(size + 1), *ids = scratch.ranks.resize(size + 1);
    double* best = scratch.scores.resize(size + 1);
    std::fill_n(starts, size + 1, kUnreached);
    best[0] = 0;
    u32 farthest = 0;
    for (u32 at = 0; at < size; at += utf8::length(word[at])) {
      Score so_far = best[at];
      if (std::is_same_v<Score, float> && std::abs(so_far) > kResetScore) {
        for (u32 end = at; end <= farthest; ++end)
          if (starts[end] != kUnreached) best[end] = Score(best[end]) - so_far;
        so_far = 0;
      }
      auto offer = [&](i32 id, u32 end, Score score) {
        Score total = score + so_far;
        if (starts[end] == kUnreached || total > best[end])
          best[end] = total, starts[end] = at, ids[end] = id;
        farthest = std::max(farthest, end);
      };
      u32 character = utf8::length(word[at]);
      bool known = false;
      trie_.for_each_prefix(word + at, size - at, [&](i32 id, size_t length) {
        offer(id, at + length, scores_[id]);
        known |= length == character;
      });
      if (!known) offer(unknown_id_, at + character, scores_.back());
    }
  }

  Trie trie_;
  std::vector<double> scores_;
  i32 unknown_id_;
  std::vector<i32> fallback_;
  bool single_precision_;
};

}  // namespace kerastok
