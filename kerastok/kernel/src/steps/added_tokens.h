// tables.MatchTokens.
#pragma once

#include "../models/trie.h"
#include "text.h"

namespace kerastok {

class MatchTokens : public Step {
 public:
  MatchTokens(Reader in, i32 id_count)
      : tokens_(in["tokens"]),
        ids_(in.numbers("ids", 0, id_count - 1)),
        flags_(in.numbers("flags", 0, 15)),
        kinds_(in["kinds"], 0, 3),
        trie_(tokens_) {
    tokens_.require_text();
    require(ids_.size() == tokens_.size() && flags_.size() == tokens_.size());
    for (size_t i = 0; i < tokens_.size(); ++i) {
      require(tokens_.length(i));
      flagged_[*tokens_.data(i)] = kFlagged;
    }
  }

  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    work.tokens.swap(work.earlier_tokens);
    work.tokens.clear();
    auto earlier = work.earlier_tokens.begin();
    Editor editor(work);
    size_t searched = 0;
    work.for_each_flagged(flagged_, [&](size_t at) {
      if (text[at] == kFinishedToken) work.tokens.push_back(*earlier++);
      if (at < searched) return;
      auto [index, size] = trie_.longest(&text[at], text.size() - at);
      if (index < 0) return;
      size_t from = at, to = searched = at + size;
      i32 flags = flags_[index];
      if (flags & kIgnored) return;
      if (flags & kSingleWord && (kind_before(text, from) | kind_at(text, to)) & kWord) return;
      if (from < editor.position()) return;
      FinishedToken token{ids_[index], 0, 0};
      for (; flags & kLstrip && from > editor.position() && kind_before(text, from) & kWhitespace;
           ++token.spaces_before)
        from = utf8::previous(text.data(), from);
      for (; flags & kRstrip && kind_at(text, to) & kWhitespace; ++token.spaces_after)
        to += utf8::length(text[to]);
      editor.remove(from, to);
      editor.insert_marker(kFinishedToken, {work.span(from).start, work.span(to - 1).end});
      work.tokens.push_back(token);
    });
    editor.finish();
  }

 private:
  enum { kLstrip = 1, kRstrip = 2, kSingleWord = 4, kIgnored = 8 };
  enum { kWhitespace = 1, kWord = 2 };

  i32 kind_at(const Buffer<u8>& text, size_t at) const {
    return is_marker(text[at]) ? 0 : kinds_[utf8::decode(&text[at])];
  }
  i32 kind_before(const Buffer<u8>& text, size_t at) const {
    return kind_at(text, utf8::previous(text.data(), at));
  }

  Strings tokens_;
  std::vector<i32> ids_, flags_;
  CodePointTable kinds_;
  Trie trie_;
  ByteTable flagged_ = flagging({kFinishedToken});  // and the first bytes of the tokens
};

}  // namespace kerastok
