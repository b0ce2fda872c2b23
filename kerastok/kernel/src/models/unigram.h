// tables.UnigramTables.
//
// Scores are summed from the start of a piece, and each sum is rounded. So where two paths through
// a word nearly tie, as "--" + "-" and "-" + "--" do, the winner depends on the score before the
// word. A word is `sure` if its best path leads by more than rounding could change; nearly all are.
// Only for the others does WordBatch work out the score before them.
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
        unknown_score_(in.real("unknown_score")),
        unknown_id_(in.number("unknown_id", 0, i32(tokens_.size()) - 1)),
        fallback_(read_fallback(in, tokens_.size())),
        single_precision_(in.flag("single_precision")) {
    require(scores_.size() == tokens_.size());
    tokens_.require_text();
    auto is_modest = [](double score) { return std::abs(score) <= kModestScore; };
    if (is_modest(unknown_score_) && std::all_of(scores_.begin(), scores_.end(), is_modest))
      cuts_.emplace(tokens_, tokens_[unknown_id_]);
  }

  void split(Word* words, size_t count, WordScratch& scratch) const override {
    for (Word* word = words; word != words + count; ++word) {
      Path* paths = scratch.paths.resize(word->size + 1);
      if (single_precision_) find_best_paths<float>(*word, paths);
      else find_best_paths<double>(*word, paths);
      follow_best_path(*word, paths);
    }
  }

  bool carries_score() const override { return cuts_.has_value(); }

  bool add_scores(Word& word, const PackedToken* tokens, size_t count) const override {
    if (!single_precision_) return sum<double>(word, tokens, count);
    bool may_reset = std::abs(word.score) + word.size * kModestScore > kResetScore;
    return !may_reset && sum<float>(word, tokens, count);
  }

 private:
  using Path = WordScratch::Path;
  static constexpr u32 kUnreached = -1;
  static constexpr float kResetScore = 100000;
  // With scores up to this, a float32 sum stays below 2^17 and a float64 one below 2^38, so
  // rounding moves it by at most 2^-8 or 2^-16. The lead must cover that twice for each character,
  // and more.
  static constexpr double kModestScore = 100, kSingleLead = 0.01, kDoubleLead = 0.0001;

  // Viterbi's algorithm: each token that starts at a position offers a path to its end.
  template <class Score>
  void find_best_paths(Word& word, Path* paths) const {
    const u8* bytes = word.bytes;
    const u32 size = word.size;
    std::fill_n(paths, size + 1, Path{-INFINITY, -INFINITY, kUnreached, 0});
    paths[0].score = word.score;
    u32 farthest = 0;
    for (u32 at = 0; at < size; at += utf8::length(bytes[at])) {
      Score so_far = paths[at].score;
      if (std::is_same_v<Score, float> && std::abs(so_far) > kResetScore) {
        for (u32 end = at; end <= farthest; ++end)
          paths[end].score = Score(paths[end].score) - so_far;
        so_far = 0;
      }
      auto offer = [&](i32 id, u32 end, Score score) {
        const double total = Score(score + so_far);
        Path& path = paths[end];
        path.runner_up = std::max(path.runner_up, std::min(path.score, total));
        if (path.from == kUnreached || total > path.score)
          path.score = total, path.from = at, path.id = id;
        farthest = std::max(farthest, end);
      };
      u32 character = utf8::length(bytes[at]);
      bool known = false;
      trie_.for_each_prefix(bytes + at, size - at, [&](i32 id, size_t length) {
        offer(id, at + length, scores_[id]);
        known |= length == character;
      });
      if (!known) offer(unknown_id_, at + character, unknown_score_);
    }
    word.score = paths[size].score;
  }

  void follow_best_path(Word& word, const Path* paths) const {
    const double lead =
        (utf8::count(word.bytes, word.size) + 2) * (single_precision_ ? kSingleLead : kDoubleLead);
    auto step_back = [&](u32 to) {
      const Path& path = paths[to];
      // `sum` can't tell the unknown token's own text from unknown characters.
      bool spells_unknown = path.id == unknown_id_ && text(word, path.from, to) == tokens_[path.id];
      word.sure &= !cuts_ || (path.score - path.runner_up > lead && !spells_unknown);
      return path.from;
    };
    for (u32 to = word.size, from; to; to = from) {
      const i32 id = paths[to].id;
      for (from = step_back(to); id == unknown_id_ && from && paths[from].id == id;)
        from = step_back(from);
      if (id != unknown_id_ || fallback_.empty() || text(word, from, to) == tokens_[id])
        word.tokens.push({id, from, to});
      else
        for (u32 at = to; at-- > from;) word.tokens.push({fallback_[word.bytes[at]], from, to});
    }
    std::reverse(word.tokens.data(), word.tokens.end());
  }

  template <class Score>
  bool sum(Word& word, const PackedToken* tokens, size_t count) const {
    Score total = word.score;
    const u8* at = word.bytes;
    for (const PackedToken* token = tokens; token != tokens + count; at += token++->size()) {
      if (!fallback_.empty() && token->id() == fallback_[*at]) return false;
      if (token->id() != unknown_id_) total += Score(scores_[token->id()]);
      else
        for (size_t left = utf8::count(at, token->size()); left--;) total += Score(unknown_score_);
    }
    return word.score = total, true;
  }

  static std::string_view text(const Word& word, u32 from, u32 to) {
    return {reinterpret_cast<const char*>(word.bytes + from), to - from};
  }

  Trie trie_;
  std::vector<double> scores_;
  double unknown_score_;
  i32 unknown_id_;
  std::vector<i32> fallback_;
  bool single_precision_;
};

}  // namespace kerastok
