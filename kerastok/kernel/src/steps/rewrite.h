// tables.Rewrite: SentencePiece's character map.
#pragma once

#include <optional>

#include "../models/trie.h"
#include "automaton.h"

namespace kerastok {

class Rewrite : public Step {
 public:
  explicit Rewrite(Reader in)
      : replacements_(in["replacements"]),
        protected_(in["protected"]),
        protected_trie_(protected_),
        labels_(in.numbers("labels", -1, 255)),
        children_(in.numbers("children", 0, i32(labels_.size()) - 1)),
        values_(in.numbers("values", -1, i32(replacements_.size()) - 1)),
        root_(in.number("root", 0, i32(labels_.size()) - 1)),
        depth_(in.number("depth", 0, 256)) {
    require(labels_.size() % 256 == 0);
    require(children_.size() == labels_.size() && values_.size() == labels_.size());
    replacements_.require_text();
    protected_.require_text();
    if (in.has("graphemes")) graphemes_.emplace(in["graphemes"]);
  }

  void run(Workspace& work) const override {
    Editor editor(work);
    if (graphemes_) by_grapheme(work, editor);
    else by_longest_key(work, editor);
    editor.finish();
  }

 private:
  static constexpr size_t kGraphemeBytes = 5;

  // The longest key, or the shortest, within `limit` bytes.
  Trie::Match find_key(const u8* text, size_t limit, bool shortest) const {
    Trie::Match match;
    i32 base = root_;
    for (size_t size = 0; size < limit && !is_marker(text[size]);) {
      i32 node = base ^ text[size];
      if (labels_[node] != text[size++]) break;
      if (values_[node] >= 0 && !utf8::continues(text[size])) {
        match = {values_[node], size};
        if (shortest) break;
      }
      base = children_[node];
    }
    return match;
  }

  void replace(Workspace& work, Editor& editor, size_t from, size_t to, i32 value) const {
    editor.remove(from, to);
    const u8* next = replacements_.data(value);
    for (const u8* end = next + replacements_.length(value); next < end;
         next += utf8::length(*next)) {
      editor.insert(next, utf8::length(*next), work.span(from));
      from = std::min(from + utf8::length(work.text.bytes[from]),
                      utf8::previous(work.text.bytes.data(), to));
    }
  }

  void by_longest_key(Workspace& work, Editor& editor) const {
    const Buffer<u8>& text = work.text.bytes;
    for (size_t at = 1, size; at < text.size(); at += size) {
      if ((size = is_marker(text[at]))) continue;
      if ((size = protected_trie_.longest(&text[at], text.size() - at).size)) continue;
      Trie::Match key = find_key(&text[at], depth_, false);
      size = key.size ? key.size : utf8::length(text[at]);
      if (key.size) replace(work, editor, at, at + size, key.value);
    }
  }

  void by_grapheme(Workspace& work, Editor& editor) const {
    const Buffer<u8>& text = work.text.bytes;
    size_t vanished = 0;  // the end of the deleted characters that a piece starts with
    i32 piece_start = 0;
    auto rewrite = [&](size_t from, size_t to) {
      i32 value = to - from <= kGraphemeBytes ? find_key(&text[from], to - from, true).value : -1;
      if (value < 0) return false;
      if (is_marker(text[from - 1])) vanished = from, piece_start = work.span(from).start;
      if (work.tracks_spans && from == vanished && !replacements_.length(value)) {
        vanished = to;
        for (size_t at = to; !is_marker(text[at]) && (at == to || utf8::continues(text[at])); ++at)
          work.text.spans[at].start = piece_start;
      }
      return replace(work, editor, from, to, value), true;
    };
    graphemes_->for_each_stretch(work, [&](size_t from, size_t to, bool) {
      if (rewrite(from, to) || from + utf8::length(text[from]) == to) return;
      for (; from < to; from += utf8::length(text[from]))
        rewrite(from, from + utf8::length(text[from]));
    });
  }

  Strings replacements_, protected_;
  Trie protected_trie_;
  std::vector<i32> labels_, children_, values_;
  i32 root_, depth_;
  std::optional<Automaton> graphemes_;
};

}  // namespace kerastok
