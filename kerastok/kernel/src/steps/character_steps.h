// The steps of tables.py that change characters: maps, mark order and composition.
#pragma once

#include <unordered_map>

#include "../runtime/reader.h"
#include "text.h"

namespace kerastok {

// Calls `visit(at, value)` for the characters that `flagged` shows as a lead byte or above, and
// whose value is not 0. Sifting them first takes no branch that depends on the text.
template <class Visit>
void for_each_nonzero(const Buffer<u8>& text, const Buffer<u8>& flagged,
                      const CodePointTable& table, Visit visit) {
  simd::find_batches(flagged, utf8::kFirstLead, [&](const u32* at, const u32* last) {
    struct {
      u32 at;
      i32 value;
    } found[simd::kBatch], *end = found;
    for (; at != last; ++at) {
      i32 value = table.of(&text[*at]);
      *end = {*at, value};
      end += value != 0;
    }
    for (auto* one = found; one != end; ++one) visit(one->at, one->value);
  });
}

class MapCharacters : public Step {
 public:
  explicit MapCharacters(Reader in) : recipe_numbers_(in["recipes"], 0, kMaxId) {
    auto items = in.numbers("items", kItself, kCodePoints - 1),
         bounds = in.bounds("bounds", items.size());
    require(size_t(recipe_numbers_.largest()) + 1 < bounds.size());
    for (size_t r = 0; r + 1 < bounds.size(); ++r) {
      Recipe recipe{u32(texts_.size()), 0, false};
      for (i32 i = bounds[r]; i < bounds[r + 1]; ++i) {
        require(items[i] == kItself || utf8::is_scalar(items[i]));
        if (items[i] == kItself) texts_.push(kFlagged), recipe.has_itself = true;
        else utf8::append(texts_, items[i]);
      }
      recipe.size = texts_.size() - recipe.first;
      recipes_.push_back(recipe);
    }
    for (u32 c = 0; c < 128; ++c) {
      const Recipe& recipe = recipes_[recipe_numbers_[c]];
      u8 result = recipe.size == 1 ? texts_[recipe.first] : kFlagged;
      ascii_.values[c] =
          !recipe_numbers_[c] || (recipe.size == 1 && recipe.has_itself) ? c : result;
    }
  }

  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    simd::translate(ascii_, text, work.symbols);
    Editor editor(work, work.symbols);
    for_each_nonzero(text, work.symbols, recipe_numbers_, [&](size_t at, i32 number) {
      const Recipe& recipe = recipes_[number];
      const u8* items = &texts_[recipe.first];
      size_t size = utf8::length(text[at]);
      editor.remove(at, at + size);
      if (!recipe.has_itself) return editor.insert(items, recipe.size, work.span(at));
      for (const u8* item = items; item != items + recipe.size; ++item) {
        bool itself = *item == kFlagged;
        editor.insert(itself ? &text[at] : item, itself ? size : 1, work.span(at));
      }
    });
    if (!editor.finish()) work.text.bytes.swap(work.symbols);
  }

 private:
  static constexpr i32 kItself = -1;
  struct Recipe {
    u32 first, size;  // in texts_, where kFlagged stands for the character itself
    bool has_itself;
  };

  CodePointTable recipe_numbers_;
  std::vector<Recipe> recipes_;
  Buffer<u8> texts_;
  simd::AsciiTable ascii_;
};

class SpellBytes : public Step {
 public:
  explicit SpellBytes(Reader in) : alphabet_(in.numbers("alphabet", 0, kCodePoints - 1)) {
    require(alphabet_.size() == 256 &&
            std::all_of(alphabet_.begin(), alphabet_.end(), utf8::is_scalar));
  }

  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    Editor editor(work);
    for (size_t at = 1; at < text.size(); ++at) {
      if (is_marker(text[at]) || (text[at] < 0x80 && alphabet_[text[at]] == text[at])) continue;
      editor.remove(at, at + 1);
      editor.insert_character(alphabet_[text[at]], work.span(at));
    }
    editor.finish();
  }

 private:
  std::vector<i32> alphabet_;
};

// The character at `at`, or 0 for ASCII and markers: they never reorder, and never compose as
// second.
inline u32 beyond_ascii(const Buffer<u8>& text, size_t at) {
  return text[at] < 0x80 || is_marker(text[at]) ? 0 : utf8::decode_long(&text[at]);
}

inline bool has_own_span(const Workspace& work, size_t at) {
  return is_marker(work.text.bytes[at - 1]) || work.span(at).start != work.span(at - 1).start;
}

class ReorderMarks : public Step {
 public:
  explicit ReorderMarks(Reader in) : classes_(in["combining_classes"], 0, 255) {
    require(!classes_[0]);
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
    for_each_nonzero(text, text, classes_, [&](size_t at, i32) {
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
};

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
  }

  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    auto may_change = [&](u32 c) { return joins_[c] || classes_[c]; };
    Editor editor(work);
    std::vector<Character> done;
    std::vector<Span> spans;
    simd::find(text, utf8::kFirstLead, [&](size_t at) {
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
  std::vector<bool> joins_;
  std::unordered_map<u64, u32> composites_;
};

}  // namespace kerastok
