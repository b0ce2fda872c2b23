// The steps of tables.py that act on stretches and on the ends of pieces.
#pragma once

#include "automaton.h"

namespace kerastok {

class ReplaceMatches : public Step {
 public:
  explicit ReplaceMatches(Reader in) : automaton_(in["automaton"]), content_(in.text("content")) {}

  void run(Workspace& work) const override {
    Editor editor(work);
    automaton_.for_each_stretch(work, true, [&](size_t from, size_t to) {
      editor.replace(from, to, content_.data(), content_.size(), to - 1);
    });
    editor.finish();
  }

 private:
  Automaton automaton_;
  Buffer<u8> content_;
};

class SplitPieces : public Step {
 public:
  explicit SplitPieces(Reader in) : automaton_(in["automaton"]) {}

  void run(Workspace& work) const override {
    Editor editor(work);
    size_t kept_to = 1;
    automaton_.for_each_stretch(work, false, [&](size_t from, size_t to) {
      editor.remove(std::exchange(kept_to, to), from);
      editor.insert_marker(kPieceBreak);
    });
    editor.finish();
  }

 private:
  Automaton automaton_;
};

class PrependText : public Step {
 public:
  explicit PrependText(Reader in)
      : text_(in.text("text")),
        unless_(in.numbers("unless", 0, kCodePoints - 1)),
        first_only_(in.flag("first_only")) {
    may_be_exempt_ =
        by_first_byte([&](u32 c) { return std::count(unless_.begin(), unless_.end(), c) > 0; });
  }

  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    Editor editor(work);
    work.for_each_flagged(kMarkers, [&](size_t marker) {
      size_t at = marker + 1;
      if (at == text.size() || is_marker(text[at]) || (work.resumes && !marker)) return;
      // Where a step before this one could move the start, the program tracks spans.
      bool first = work.tracks_spans ? work.span(at).start == 0 : text[marker] == kTextEnd;
      if (first_only_ && !first) return;
      if (may_be_exempt_[text[at]] &&
          std::count(unless_.begin(), unless_.end(), utf8::decode(&text[at])))
        return;
      editor.replace(at, at, text_.data(), text_.size(), at);
    });
    editor.finish();
  }

 private:
  static constexpr ByteTable kMarkers = flagging({kTextEnd, kFinishedToken, kPieceBreak});

  Buffer<u8> text_;
  std::vector<i32> unless_;
  ByteTable may_be_exempt_;
  bool first_only_;
};

struct TileSpans : Step {
  void run(Workspace& work) const override {
    if (!work.tracks_spans) return;
    auto& [bytes, spans] = work.text;
    i32 text_end = 0, next_start = 0;
    for (size_t at = bytes.size(); --at;) {
      if (bytes[at] == kTextEnd) text_end = spans[at].end;
      if (!is_marker(bytes[at])) spans[at].end = next_start;
      if (!utf8::continues(bytes[at]))
        next_start = is_marker(bytes[at]) ? text_end : spans[at].start;
    }
  }
};

}  // namespace kerastok
