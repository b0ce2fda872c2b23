// What the three models have in common.
#pragma once

#include <optional>

#include "../runtime/reader.h"
#include "cuts.h"

namespace kerastok {

// A token, and the bytes of its word that it stands for.
struct WordToken {
  i32 id;
  u32 from, to;
};

// A word to split. It is well-formed, not empty, and in a Buffer.
struct Word {
  const u8* bytes;
  u32 size;
  Buffer<WordToken> tokens;  // the result: at most one for each byte
  double score = 0;          // Unigram's sum for the piece: before the word, and then after it
  bool sure = true;          // whether it gives these tokens after any score

  void reset(const u8* from, u32 count, double score_before = 0) {
    bytes = from, size = count, score = score_before, sure = true;
    tokens.clear();
  }
};
constexpr size_t kMostWords = 64;  // that a model splits at once

// One thread's memory for splitting words.
struct WordScratch {
  struct Path {  // Unigram's best to a position
    double score, runner_up;
    u32 from;
    i32 id;
  };
  struct Symbol {  // BPE's, with the places of its neighbours
    u32 id;
    uint16_t before, after;
  };
  Buffer<Path> paths;
  Buffer<Symbol> symbols;
  Buffer<u32> keys, before, after, ranks;
  Buffer<u64> heap;
};

class Model {
 public:
  Model(Reader in, size_t most_tokens) : tokens_(in["tokens"]) {
    require(tokens_.size() <= most_tokens);
  }
  virtual ~Model() = default;

  const Strings& tokens() const { return tokens_; }
  const std::optional<Cuts>& cuts() const { return cuts_; }
  virtual void split(Word* words, size_t count, WordScratch& scratch) const = 0;

  // Whether a word after a cut can depend on the score before it. See Unigram.
  virtual bool carries_score() const { return false; }
  // Moves `word.score` on as `split` would, given a sure word's tokens. False if it can't tell.
  virtual bool add_scores(Word&, const PackedToken*, size_t) const { return false; }

 protected:
  Strings tokens_;
  std::optional<Cuts> cuts_;
};

inline std::vector<i32> read_fallback(Reader in, size_t token_count) {
  auto ids = in.numbers("fallback", 0, i32(token_count) - 1);
  require(ids.empty() || ids.size() == 256);
  return ids;
}

}  // namespace kerastok
