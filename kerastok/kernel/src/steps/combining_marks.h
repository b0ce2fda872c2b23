// The steps of tables.py that sort combining marks, and compose characters with them.
#pragma once

#include <unordered_map>

#include "../runtime/reader.h"
#include "text.h"

namespace kerastok {

// The character at `at`, or 0 for ASCII and markers: they never reorder, and never compose as
// second.
inline u32 beyond_ascii(const Buffer<u8>& text, size_t at) {
  return text[at] < 0x80 || is_marker(text[at]) ? 0 : utf8::decode_any(&text[at]);
}

inline bool has_own_span(const Workspace& work, size_t at) {
  return is_marker(work.text.bytes[at - 1]) || work.span(at).start != work.span(at - 1).start;
}

// Unicode puts a dot below (class 220) before an acute accent (230), whichever was typed first.
class ReorderMarks : public Step {
 public:
  explicit ReorderMarks(Reader in) : classes_(in["combining_classes"], 0, 255) {
    require(!classes_[0]);
    flagged_ = by_first_byte([&](u32 c) { return c >= 0x80 && classes_[c] ? kFlagged : 0; });
  }

  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    auto by_class = [&](Mark left, Mark right) {
      return classes_[left.code_point] < classes_[right.code_point];
    };
    Editor editor(work);
    std::vector<Mark> marks;
    std::vector<Span> spans;
    size_t end = 0;
    auto sort_run = [&](size_t at) {
      marks.clear();
      spans.clear();
      for (end = at; classes_[beyond_ascii(text, end)]; end += utf8::length(text[end])) {
        marks.push_back({beyond_ascii(text, end), has_own_span(work, end)});
        if (marks.back().has_own_span) spans.push_back(work.span(end));
      }
      if (std::is_sorted(marks.begin(), marks.end(), by_class)) return;
      std::stable_sort(marks.begin(), marks.end(), by_class);
      editor.remove(at, end);
      Span span = work.span(at - !is_marker(text[at - 1]));
      auto next_span = spans.begin();
      for (Mark mark : marks)
        editor.insert_character(mark.code_point, span = mark.has_own_span ? *next_span++ : span);
    };
    // Only a run of two or more marks can be out of order.
    size_t after_mark = 0, mark_at = 0;
    for_each_nonzero(work, flagged_, classes_, [&](size_t at, i32) {
      if (at == after_mark && at > end) sort_run(mark_at);
      mark_at = at, after_mark = at + utf8::length(text[at]);
    });
    editor.finish();
  }

 private:
  struct Mark {
    u32 code_point;
    bool has_own_span;
  };

  CodePointTable classes_;
  ByteTable flagged_;
};

// Joins "e" and a following acute accent into "é", unless a mark of the same class is between them.
class Compose : public Step {
 public:
  explicit Compose(Reader in) : classes_(in["combining_classes"], 0, 255), joins_(kCodePoints) {
    auto pairs = in.numbers("pairs", 0, kCodePoints - 1);
    require(pairs.size() % 3 == 0 && !classes_[0]);
    for (size_t i = 0; i < pairs.size(); i += 3) {
      require(pairs[i + 1] >= 0x80 && utf8::is_scalar(pairs[i + 2]));
      composites_[key(pairs[i], pairs[i + 1])] = pairs[i + 2];
      joins_[pairs[i + 1]] = true;
    }
    flagged_ = by_first_byte([&](u32 c) { return c >= 0x80 && may_change(c) ? kFlagged : 0; });
  }

  // False for a character that never joins the one before, nor is moved.
  bool may_change(u32 code_point) const { return joins_[code_point] || classes_[code_point]; }

  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    Editor editor(work);
    std::vector<Character> done;
    std::vector<Span> spans;
    work.for_each_flagged(flagged_, [&](size_t at) {
      if (at < editor.position() || !may_change(beyond_ascii(text, at))) return;
      size_t from = is_marker(text[at - 1]) ? at : utf8::previous(text.data(), at), to = from;
      done.clear();
      spans.assign(1, work.span(from));
      size_t starter = kNone, used = 0;
      do {
        bool own = has_own_span(work, to);
        if (own) spans.push_back(work.span(to));
        add({utf8::decode(&text[to]), own, work.span(to)}, done, starter);
      } while (may_change(beyond_ascii(text, to += utf8::length(text[to]))));
      editor.remove(from, to);
      for (auto [code_point, own_spans, old] : done) {
        Span span = spans[used + !!own_spans];
        editor.insert_character(code_point, span.start == old.start ? old : span);
        used += own_spans;
      }
    });
    editor.finish();
  }

 private:
  static constexpr size_t kNone = -1;
  struct Character {
    u32 code_point, own_spans;
    Span span;
  };

  static u64 key(u64 first, u64 second) { return first << 21 | second; }

  void add(Character next, std::vector<Character>& done, size_t& starter) const {
    i32 next_class = classes_[next.code_point];
    if (starter != kNone &&
        (starter + 1 == done.size() || classes_[done.back().code_point] < next_class)) {
      auto composite = composites_.find(key(done[starter].code_point, next.code_point));
      if (composite != composites_.end()) {
        done[starter].code_point = composite->second;
        done[starter].own_spans += next.own_spans;
        return;
      }
    }
    if (!next_class) starter = done.size();
    done.push_back(next);
  }

  CodePointTable classes_;
  ByteTable flagged_;
  std::vector<bool> joins_;
  std::unordered_map<u64, u32> composites_;
};

}  // namespace kerastok
