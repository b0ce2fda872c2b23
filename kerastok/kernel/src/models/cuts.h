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
  Cuts(const Strings& tokens, std::optional<std::string_view> unknown_text)
      : classes_(kBeyond + 1, kUnknownAlone), cuts_(256 * 256, kBegins) {
    for (u32 c = 0; c < 128; ++c) classes_[c] = c;
    std::vector<bool> is_token(kBeyond + 1);
    for (size_t id = 0; id < tokens.size(); ++id) {
      const u8 *at = tokens.data(id), *end = at + tokens.length(id);
      if (at != end && at + utf8::length(*at) == end) is_token[index_of(at)] = true;
      else join_neighbours(at, end);
    }
    is_token[kBeyond] = false;
    std::array<bool, 256> unknown{};
    for (u32 c = 0; c <= kBeyond; ++c) {
      if (is_token[c] && classes_[c] == kUnknownAlone) classes_[c] = kKnownAlone;
      unknown[classes_[c]] |= unknown_text && !is_token[c];
    }
    if (unknown_text && !unknown_text->empty()) {
      auto text = reinterpret_cast<const u8*>(unknown_text->data());
      unknown[classes_[index_of(text)]] = true;
      unknown[classes_[index_of(text + utf8::previous(text, unknown_text->size()))]] = true;
    }
    for (u32 left = 0; left < 256; ++left)
      for (u32 right = 0; right < 256; ++right)
        if ((unknown[left] && unknown[right]) || right == kInside) cuts_[left * 256 + right] = 0;
    first_classes_ = by_first_byte([&](u32 c) { return classes_[c]; });
    std::fill(&first_classes_[0x80], &first_classes_[0xC0], kInside);
  }

  // Adds to `work.marks`.
  void mark(Workspace& work) const {
    const Buffer<u8>& text = work.text.bytes;
    u8 *classes = work.spare.resize(text.size()), *marks = work.marks.data();
    simd::translate(first_classes_, text, work.spare,
                    [classes, bytes = text.data(), table = classes_.data()](u32 at) {
                      classes[at] = table[std::min(utf8::decode_long(bytes + at), kBeyond)];
                    });
    const u8* cuts = cuts_.data();
    size_t left = 0;
    for (size_t at = 0, size = text.size(); at < size; ++at) {
      size_t right = classes[at];
      marks[at] |= cuts[left * 256 + right];
      left = right == kInside ? left : right;
    }
  }

 private:
  // Characters are told apart by a class of one byte. Each ASCII one is its own class. So are the
  // first others in the vocabulary's longer tokens, which are the commonest; the rest share.
  // Sharing only loses cuts.
  static constexpr u32 kBeyond = 0x10000;                        // stands for all later code points
  static constexpr u8 kUnknownAlone = 0x81, kKnownAlone = 0x82;  // in no longer token
  static constexpr u8 kFirstOwn = 0x83, kOwn = 60, kShared = 60;

  static u32 index_of(const u8* character) { return std::min(utf8::decode(character), kBeyond); }

  void join_neighbours(const u8* at, const u8* end) {
    for (u32 left = kInside; at < end; at += utf8::length(*at)) {
      u8& right = classes_[index_of(at)];
      if (right == kUnknownAlone)
        right = kFirstOwn + (numbered_ < kOwn ? numbered_ : kOwn + numbered_ % kShared),
        ++numbered_;
      cuts_[left * 256 + right] = 0;
      left = right;
    }
  }

  std::vector<u8> classes_;  // by code point
  std::vector<u8> cuts_;     // [left class][right class]: kBegins or 0
  ByteTable first_classes_;
  u32 numbered_ = 0;
};

}  // namespace kerastok
