// The steps of tables.py that replace single characters or bytes.
#pragma once

#include "combining_marks.h"

namespace kerastok {

class MapCharacters : public Step {
 public:
  explicit MapCharacters(Reader in) : recipe_numbers_(in["recipes"], 0, kMaxId) {
    auto items = in.numbers("items", kItself, kCodePoints - 1),
         bounds = in.bounds("bounds", items.size());
    require(size_t(recipe_numbers_.largest()) + 1 < bounds.size());
    for (size_t r = 0; r + 1 < bounds.size(); ++r) {
      Recipe recipe{u32(texts_.size())};
      for (i32 i = bounds[r]; i < bounds[r + 1]; ++i) {
        require(items[i] == kItself || utf8::is_scalar(items[i]));
        if (items[i] == kItself) texts_.push(kFlagged), recipe.has_itself = true;
        else utf8::append(texts_, items[i]);
      }
      recipe.size = texts_.size() - recipe.first;
      recipes_.push_back(recipe);
    }
    first_bytes_ = by_first_byte([&](u32 c) -> u8 {
      const Recipe& recipe = recipes_[recipe_numbers_[c]];
      if (!recipe_numbers_[c]) return c < 0x80 ? c : 0;
      return c < 0x80 && recipe.size == 1 ? texts_[recipe.first] : kFlagged;
    });
    for (u32 byte = 0x80; byte < 256; ++byte)
      if (first_bytes_[byte] != kFlagged) first_bytes_[byte] = byte;
  }

  // NFC takes "é" apart, sorts the marks, and puts it together again. This finds the characters
  // that come out of those two steps as they went in, so that `run` can leave them whole.
  void expect(const ReorderMarks& reorder, const Compose& compose) {
    Workspace work;
    Buffer<u8>& text = work.text.bytes;
    text.push(kTextEnd);
    for (Recipe& recipe : recipes_) {
      recipe.starts_anew = recipe.size && !recipe.has_itself &&
                           !compose.may_change(utf8::decode(&texts_[recipe.first]));
      if (recipe.starts_anew) text.append(&texts_[recipe.first], recipe.size);
      text.push(kTextEnd);
    }
    reorder.run(work), compose.run(work);
    const u8* result = &text[1];
    for (Recipe& recipe : recipes_) {
      const u8* end = std::find<const u8*>(result, text.end(), kTextEnd);
      if (end == result + utf8::length(*result) && !compose.may_change(utf8::decode(result)))
        recipe.composes_to = utf8::decode(result);
      result = end + 1;
    }
    compose_ = &compose;
  }

  // The vector pass replaces ASCII characters by ASCII ones, and the editor does the rest.
  void run(Workspace& work) const override {
    const Buffer<u8>& text = work.text.bytes;
    work.spare.resize(text.size());
    Editor editor(work, work.spare);
    for_each_nonzero(work, first_bytes_, recipe_numbers_, [&](size_t at, i32 number) {
      const Recipe& recipe = recipes_[number];
      if (compose_ && comes_back(recipe, &text[at])) return;
      const u8* items = &texts_[recipe.first];
      size_t size = utf8::length(text[at]);
      if (!recipe.has_itself) return editor.replace(at, at + size, items, recipe.size, at);
      editor.remove(at, at + size);
      for (const u8* item = items; item != items + recipe.size; ++item) {
        bool itself = *item == kFlagged;
        editor.insert(itself ? &text[at] : item, itself ? size : 1, work.span(at));
      }
    });
    if (!editor.finish()) work.text.bytes.swap(work.spare);
  }

 private:
  static constexpr i32 kItself = -1;
  struct Recipe {
    u32 first, size;  // in texts_, where kFlagged stands for the character itself
    bool has_itself = false;
    bool starts_anew = false;  // its first character never joins the one before
    i32 composes_to = -1;
  };

  bool comes_back(const Recipe& recipe, const u8* at) const {
    if (recipe.composes_to != i32(utf8::decode(at))) return false;
    const u8* next = at + utf8::length(*at);
    if (is_marker(*next)) return true;
    i32 number = recipe_numbers_[utf8::decode(next)];
    return number ? recipes_[number].starts_anew : !compose_->may_change(utf8::decode(next));
  }

  CodePointTable recipe_numbers_;
  std::vector<Recipe> recipes_;
  Buffer<u8> texts_;
  ByteTable first_bytes_;
  const Compose* compose_ = nullptr;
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

}  // namespace kerastok
