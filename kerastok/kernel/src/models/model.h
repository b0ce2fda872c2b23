// What the three models have in common.
#pragma once

#include "../runtime/reader.h"

namespace kerastok {

// A token, and the bytes of its word that it stands for.
struct WordToken {
  i32 id;
  u32 from, to;
};

// One thread's memory for splitting a word. `tokens` is the result.
struct WordScratch {
  Buffer<WordToken> tokens;
  Buffer<u32> before, after, ranks;
  Buffer<u64> heap;
  Buffer<double> scores;
};

// A word that is not in the cache. `tokens` is the result.
struct PendingWord {
  const u8* word;
  u32 size;
  Buffer<WordToken> tokens;
};
constexpr size_t kMostPending = 16;

class Model {
 public:
  Model(Reader in, size_t most_tokens) : tokens_(in["tokens"]) {
    require(tokens_.size() <= most_tokens);
  }
  virtual ~Model() = default;

  const Strings& tokens() const { return tokens_; }
  // The word is well-formed, not empty, and in a Buffer. It gives at most one token for each byte.
  virtual void split(const u8* word, u32 size, WordScratch& scratch) const = 0;
  // The same for at most kMostPending words, which a model may work on in turns.
  virtual void split_all(PendingWord* words, size_t count, WordScratch& scratch) const {
    for (PendingWord* one = words; one != words + count; ++one) {
      scratch.tokens.clear();
      split(one->word, one->size, scratch);
      scratch.tokens.swap(one->tokens);
    }
  }

 protected:
  Strings tokens_;
};

inline std::vector<i32> read_fallback(Reader in, size_t token_count) {
  auto ids = in.numbers("fallback", 0, i32(token_count) - 1);
  require(ids.empty() || ids.size() == 256);
  return ids;
}

}  // namespace kerastok
