// tables.WordPieceTables.
#pragma once

#include "model.h"
#include "trie.h"

namespace kerastok {

class WordPiece : public Model {
 public:
  WordPiece(Reader in, i32 id_count)
      : Model(in, id_count),
        starting_(tokens_),
        continuing_(tokens_, read_prefix(in)),
        unknown_id_(in.number("unknown_id", 0, i32(tokens_.size()) - 1)),
        max_length_(in.number("max_length", 0, kMaxInt)),
        length_in_bytes_(in.flag("length_in_bytes")) {}

  void split(Word* words, size_t count, WordScratch&) const override {
    for (Word* word = words; word != words + count; ++word)
      split(word->bytes, word->size, word->tokens);
  }

 private:
  // "teapots" is "tea", "##pot" and "##s": each time, the longest token that fits.
  void split(const u8* word, u32 size, Buffer<WordToken>& tokens) const {
    bool too_long =
        size > max_length_ && (length_in_bytes_ || utf8::count(word, size) > max_length_);
    u32 at = 0;
    while (!too_long && at < size) {
      Trie::Match match = (at ? continuing_ : starting_).longest(word + at, size - at);
      if (!match.size) break;
      tokens.push({match.value, at, u32(at + match.size)});
      at += match.size;
    }
    if (at < size) *tokens.resize(1) = {unknown_id_, 0, size};
  }

  static std::string read_prefix(Reader in) {
    auto prefix = in.array<char>("prefix");
    return {prefix.begin(), prefix.end()};
  }

  Trie starting_, continuing_;
  i32 unknown_id_;
  u32 max_length_;
  bool length_in_bytes_;
};

}  // namespace kerastok
