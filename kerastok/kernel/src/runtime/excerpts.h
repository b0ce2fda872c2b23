// Tokenizes the texts of one call, and of each no more than its row needs.
#pragma once

#include <memory>

#include "seams.h"
#include "tokenizer.h"

namespace kerastok {

struct PrefixedTokenizer {
  explicit PrefixedTokenizer(Reader in)
      : plain(in), prefix(in.text("prefix")), seams(in.flag("has_seams")) {}

  Tokenizer plain;
  const Buffer<u8> prefix;  // goes before each text, but not before its pair
  Seams seams;
};

// Consecutive tokens of one text. The last three columns are null without offsets.
struct Excerpt {
  i32 *ids = nullptr, *starts = nullptr, *ends = nullptr, *words = nullptr;
  i64 count = 0;
  bool is_whole = false;

  Excerpt slice(i64 from, i64 to) const {
    auto moved = [&](i32* column) { return column ? column + from : nullptr; };
    return {moved(ids), moved(starts), moved(ends), moved(words), to - from, is_whole};
  }
};

// Owns the memory that its excerpts point into.
class Excerpts {
 public:
  Excerpts(PrefixedTokenizer& tokenizer, int unit, int threads)
      : tokenizer_(tokenizer), unit_(unit), threads_(threads) {}

  // Flat tokens, as `Tokenizer::tokenize` gives them, of the model's prefix and each text, joined.
  void tokenize(const KerastokText* texts, size_t count, bool add_template, Allocator out) {
    if (!prefix().size())
      return tokenizer_.plain.tokenize(texts, count, add_template, unit_, threads_, out);
    std::vector<KerastokText> joined(texts, texts + count);
    for (KerastokText& text : joined) text = after_prefix(text);
    leave_out_prefix(run(joined, add_template, &out));
  }

  // Fills `found[i]` for each i in `which`, from about `bytes` bytes at one end of `texts[i]`.
  //
  // A text is cut only at a seam, where a cut changes no token. With the budget ending inside
  // "two" of "one two three", the start is "one two". The end would be "o three": the "o" takes
  // whatever a model puts before a text, and its tokens are dropped.
  void read(const KerastokText* texts, const std::vector<size_t>& which, bool prefixed, i64 bytes,
            bool from_end, Excerpt* found) {
    // Offsets and word numbers count from the start.
    bool may_cut = !from_end || unit_ == KERASTOK_NO_OFFSETS;
    prefixed &= prefix().size() > 0;
    std::vector<KerastokText> parts;
    parts.reserve(which.size());
    for (size_t index : which) {
      KerastokText text = texts[index];
      KerastokText part = !may_cut || text.size <= bytes ? text
                          : from_end                     ? end_of(text, bytes)
                                                         : start_of(text, bytes);
      found[index].is_whole = part.size == text.size;
      if (part.data != text.data)
        parts.push_back({part.data, utf8::next(part.data, part.size).size});
      else if (prefixed) part = after_prefix(part);
      parts.push_back(part);
    }
    Columns all = run(parts, false, nullptr);
    if (prefixed) leave_out_prefix(all);
    const i64* split = all.row_splits;
    for (size_t index : which) {
      bool is_whole = found[index].is_whole;
      i64 dropped = 0;
      if (from_end && !is_whole) dropped = split[1] - split[0], ++split;
      found[index] = all.tokens.slice(split[0] + dropped, split[1]);
      found[index].is_whole = is_whole;
      ++split;
    }
  }

 private:
  struct Columns {
    Excerpt tokens;
    i64* row_splits;
  };

  const Buffer<u8>& prefix() const { return tokenizer_.prefix; }

  KerastokText start_of(KerastokText text, i64 bytes) {
    return {text.data, tokenizer_.seams.next(text, bytes)};
  }

  KerastokText end_of(KerastokText text, i64 bytes) {
    i64 start = tokenizer_.seams.before_previous(text, text.size - bytes);
    return {text.data + start, text.size - start};
  }

  void* allocate(size_t bytes) { return memory_.emplace_back(new u8[bytes]).get(); }

  KerastokText after_prefix(KerastokText text) {
    u8* joined = static_cast<u8*>(allocate(prefix().size() + text.size));
    std::copy_n(text.data, text.size, std::copy_n(prefix().data(), prefix().size(), joined));
    return {joined, i64(prefix().size()) + text.size};
  }

  // Makes offsets count from the end of the prefix.
  void leave_out_prefix(const Columns& all) const {
    if (unit_ == KERASTOK_NO_OFFSETS) return;
    i32 size = prefix().size();
    if (unit_ == KERASTOK_CHAR_OFFSETS)
      size -= std::count_if(prefix().data(), prefix().end(), utf8::continues);
    for (i32* column : {all.tokens.starts, all.tokens.ends})
      for (i64 at = 0; at < all.tokens.count; ++at) column[at] = std::max(column[at] - size, 0);
  }

  // Tokenizes into `out`, or else into our own memory, and tells where the results lie.
  Columns run(const std::vector<KerastokText>& texts, bool add_template, const Allocator* out) {
    struct Outputs {
      Excerpts& self;
      const Allocator* out;
      void* memory[KERASTOK_WORDS + 1] = {};
    } outputs{*this, out};
    auto record = [](void* context, int output, int64_t count) {
      auto& [self, out, memory] = *static_cast<Outputs*>(context);
      size_t item_size = output == KERASTOK_ROW_SPLITS ? sizeof(i64) : sizeof(i32);
      return memory[output] = out ? out->allocate(out->context, output, count)
                                  : self.allocate(count * item_size);
    };
    tokenizer_.plain.tokenize(texts.data(), texts.size(), add_template, unit_, threads_,
                              {record, &outputs});
    auto column = [&](int output) { return static_cast<i32*>(outputs.memory[output]); };
    i64* splits = static_cast<i64*>(outputs.memory[KERASTOK_ROW_SPLITS]);
    return {{column(KERASTOK_VALUES), column(KERASTOK_STARTS), column(KERASTOK_ENDS),
             column(KERASTOK_WORDS), splits[texts.size()]},
            splits};
  }

  PrefixedTokenizer& tokenizer_;
  int unit_, threads_;
  std::vector<std::unique_ptr<u8[]>> memory_;
};

}  // namespace kerastok
