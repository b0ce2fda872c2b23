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
    find_telltales();
    flagged_ = by_first_byte([&](u32 c) { return telltales_[c] ? kFlagged : 0; });
  }

  void run(Workspace& work) const override {
    Editor editor(work);
    if (graphemes_) by_grapheme(work, editor);
    else by_longest_key(work, editor);
    editor.finish();
  }

 private:
  static constexpr size_t kGraphemeBytes = 5;

  // Most letters start a key, such as "e" with an accent after it, but few characters are a key
  // alone, or come second in one. Every key shows itself by such a telltale, so only they need a
  // look.
  void find_telltales() {
    telltales_[SmallCodePointTable::kLast] = true;
    for (size_t i = 0; i < protected_.size(); ++i)
      if (protected_.length(i))
        telltales_[SmallCodePointTable::index_of(protected_.data(i))] = true;
    std::vector<bool> seen(labels_.size());
    i64 effort = 1 << 24;  // a trie made to be slow gets a look at every character
    for_each_character(root_, effort, [&](u32 first, i32 node) {
      if (values_[node] >= 0) telltales_[first] = true;
      if (telltales_[first] || seen[children_[node]]) return;
      seen[children_[node]] = true;
      for_each_character(children_[node], effort,
                         [&](u32 second, i32) { telltales_[second] = true; });
    });
    if (effort < 0) telltales_ = SmallCodePointTable(true);
  }

  // Calls `visit(code_point, node)` for the characters of up to three bytes that lead on from
  // `base`.
  template <class Visit>
  void for_each_character(i32 base, i64& effort, Visit visit) const {
    auto each_byte = [&](i32 from, i32 first, i32 last, auto go_on) {
      if ((effort -= last - first) < 0) return;
      for (i32 byte = first; byte < last; ++byte)
        if (labels_[from ^ byte] == byte) go_on(byte, from ^ byte);
    };
    each_byte(base, 0, 0xF0, [&](u32 lead, i32 node) {
      if (lead < 0xC0) return visit(lead, node);
      each_byte(children_[node], 0x80, 0xC0, [&](u32 second, i32 node) {
        const u32 bits = lead % 32 * 64 + second % 64;
        if (lead < 0xE0) return visit(bits, node);
        each_byte(children_[node], 0x80, 0xC0,
                  [&](u32 third, i32 node) { visit(bits * 64 + third % 64, node); });
      });
    });
  }

  // Calls `visit(at)` where a key may start, and skips to the position that it gives.
  template <class Visit>
  void for_each_candidate(Workspace& work, Visit visit) const {
    const u8* text = work.text.bytes.data();
    size_t done = 1;
    for_each_nonzero(work, flagged_, telltales_, [&](size_t at, i32) {
      if (size_t before = utf8::previous(text, at); before >= done) done = visit(before);
      if (at >= done) done = visit(at);
    });
  }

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
    for_each_candidate(work, [&](size_t at) {
      if (size_t size = protected_trie_.longest(&text[at], text.size() - at).size) return at + size;
      Trie::Match key = find_key(&text[at], depth_, false);
      if (key.size) replace(work, editor, at, at + key.size, key.value);
      return at + std::max<size_t>(key.size, 1);
    });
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
    graphemes_->mark(work);
    auto begins = [&](size_t at) { return work.marks[at] & kBegins || is_marker(text[at - 1]); };
    for_each_candidate(work, [&](size_t at) {
      if (!find_key(&text[at], kGraphemeBytes, true).size) return at + 1;
      size_t from = at, to = at + 1;
      while (!begins(from)) --from;
      while (!begins(to)) ++to;
      if (rewrite(from, to) || from + utf8::length(text[from]) == to) return to;
      for (; from < to; from += utf8::length(text[from]))
        rewrite(from, from + utf8::length(text[from]));
      return to;
    });
  }

  Strings replacements_, protected_;
  Trie protected_trie_;
  std::vector<i32> labels_, children_, values_;
  i32 root_, depth_;
  std::optional<Automaton> graphemes_;
  SmallCodePointTable telltales_{false};
  ByteTable flagged_;
};

}  // namespace kerastok
