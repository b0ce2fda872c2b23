// Cuts pieces where no token can cross: between two characters that are neighbours in no token.
//
// SentencePiece's models take all between two spaces as one word, or even a whole text, and such
// words seldom repeat. But if no token has a letter beside a bracket, "▁print(value)" gives the
// tokens of "▁print", "(", "value" and ")", which are all in the cache.
#pragma once

#include "../runtime/reader.h"
#include "../steps/text.h"

namespace kerastok {

class Cuts {
 public:
  // If there is an `unknown_text`, a run of unknown characters is one token, and stays whole. So
  // does that text beside them, which a model may match as its unknown token.
  Cuts(const Strings& tokens, std::optional<std::string_view> unknown_text) {
    for (u32 c = 0; c < 128; ++c) classes_[c] = c;
    for (u32 of = 0; of < 256; ++of) rule_.group[of] = 1 << group_of(of);
    std::vector<bool> is_token(classes_.size());
    for (size_t id = 0; id < tokens.size(); ++id) {
      const u8 *at = tokens.data(id), *end = at + tokens.length(id);
      if (at != end && at + utf8::length(*at) == end) is_token[classes_.index_of(at)] = true;
      else join_neighbours(at, end);
    }
    is_token.back() = false;  // it stands for many characters
    std::array<bool, 256> unknown{};
    for (u32 c = 0; c < classes_.size(); ++c) {
      if (is_token[c] && classes_[c] == kUnknownAlone) classes_[c] = kKnownAlone;
      unknown[classes_[c]] |= unknown_text && !is_token[c];
    }
    if (unknown_text && !unknown_text->empty()) {
      auto text = reinterpret_cast<const u8*>(unknown_text->data());
      unknown[classes_.of(text)] = true;
      unknown[classes_.of(text + utf8::previous(text, unknown_text->size()))] = true;
    }
    for (u32 left = 0; left < 256; ++left)
      for (u32 right = 0; unknown[left] && right < 256; ++right)
        if (unknown[right]) join(left, right);
    first_classes_ = by_first_byte([&](u32 c) { return classes_[c]; });
    std::fill(&first_classes_[0x80], &first_classes_[0xC0], kInside);
  }

  // Adds to `work.marks`.
  void mark(Workspace& work) const {
    u8* classes = work.spare.resize(work.text.bytes.size());
    const u8 *text = work.text.bytes.data(), *table = classes_.data();
    work.for_each_flagged(first_classes_, [=](u32 at) {
      classes[at] = table[SmallCodePointTable::index_of(text + at)];
    });
    simd::mark_cuts(rule_, work.spare, work.marks);
  }

 private:
  // Each ASCII character is its own class. So are the first others in the vocabulary's longer
  // tokens, which are the commonest; the rest share. Classes share groups in turn. Sharing only
  // loses cuts.
  static constexpr u8 kUnknownAlone = 0x81, kKnownAlone = 0x82;  // in no longer token
  static constexpr u8 kFirstOwn = 0x83, kOwn = 60, kShared = 60;

  static int group_of(u8 of) {
    if (u8(of - 'a') < 26 || u8(of - 'A') < 26) return 0;
    if (u8(of - '0') < 10) return 1;
    if (of < 0x80) return 2 + of % 3;
    return of == kUnknownAlone ? 5 : of == kFirstOwn ? 6 : 7;  // the first is "▁"
  }

  void join(u8 left, u8 right) {
    rule_.groups_after[left] |= rule_.group[right];
    rule_.groups_before[right] |= rule_.group[left];
  }

  void join_neighbours(const u8* at, const u8* end) {
    for (u8 left = kInside; at < end; at += utf8::length(*at)) {
      u8& right = classes_[*at < 0x80 ? *at : classes_.index_of(at)];
      if (right == kUnknownAlone)
        right = kFirstOwn + (numbered_ < kOwn ? numbered_ : kOwn + numbered_ % kShared),
        ++numbered_;
      if (left != kInside) join(left, right);
      left = right;
    }
  }

  SmallCodePointTable classes_{kUnknownAlone};
  ByteTable first_classes_;
  simd::CutRule rule_{};
  u32 numbered_ = 0;
};

}  // namespace kerastok
