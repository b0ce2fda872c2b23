// tables.BytePairTables.
#pragma once

#include "merging.h"

namespace kerastok {

class BytePairs : public Model {
 public:
  BytePairs(Reader in, i32 all_ids) : Model(in, kMaxId) {
    i32 last = i32(tokens_.size()) - 1;
    id_count_ = in.number("id_count", 0, all_ids);
    missing_id_ = in.number("missing_id", -1, all_ids - 1);
    byte_level_ = in.flag("byte_level");
    symbols_ = CodePointTable(in["symbols"], -1, last);
    final_symbols_ =
        in.has("final_symbols") ? CodePointTable(in["final_symbols"], -1, last) : symbols_;
    fallback_ = read_fallback(in, tokens_.size());
    unknown_ = in.number("unknown", -1, last);
    fuse_unknown_ = in.flag("fuse_unknown");
    whole_words_ = in.flag("whole_words");
    auto merges = in.numbers("merges", 0, last), ranks = in.numbers("ranks", -1, last);
    require(merges.size() % 3 == 0 && merges.size() / 3 < kNoRank);
    require(ranks.empty() || ranks.size() == tokens_.size());
    if (symbols_are_bytes())
      for (u32 byte = 0; byte < 256; ++byte) byte_symbols_.push_back(symbols_[byte]);
    if (whole_words_ || (byte_symbols_.empty() && !ranks.empty())) index_.emplace(tokens_);
    const bool has_spare_pairs = !ranks.empty() || merges.size() / 3 > tokens_.size();
    if (has_spare_pairs && !byte_symbols_.empty()) add_forming_pairs(merges, ranks);
    else if (ranks.empty()) add_listed_pairs(merges);
    else add_spelled_pairs(ranks);
    if (in.has("cuts") && !byte_level_) {
      tokens_.require_text();
      bool fuses = fuse_unknown_ && fallback_.empty();
      cuts_.emplace(tokens_, fuses ? std::optional<std::string_view>("") : std::nullopt);
    }
  }

  void split(Word* words, size_t count, WordScratch& scratch) const override {
    Word* const last = words + count;
    if (whole_words_)
      for (Word* word = words; word != last; ++word) index_->prefetch(word->bytes, word->size);
    for (Word* word = words; word != last; ++word) {
      i32 whole = whole_words_ ? index_->find(word->bytes, word->size) : -1;
      if (whole >= 0) word->tokens.push({whole, 0, word->size});
      else first_symbols(word->bytes, word->size, word->tokens);
    }
    merges_.merge(words, count, scratch);
    if (tokens_.size() > size_t(id_count_))
      for (Word* word = words; word != last; ++word)
        for (WordToken& token : word->tokens)
          if (token.id >= id_count_) token.id = missing_id_;
  }

 private:
  // Most vocabularies number their tokens in the order of their merges. The id can then be the
  // rank.
  template <class Order>
  static bool results_rise(const std::vector<i32>& rows, Order order) {
    for (size_t at = 5; at < rows.size(); at += 3)
      if (!order(rows[at - 3], rows[at])) return false;
    return true;
  }

  void add_listed_pairs(const std::vector<i32>& rows) {
    const size_t count = rows.size() / 3;
    const bool in_order = results_rise(rows, std::less());
    merges_ = Merges(count, std::max(count, tokens_.size()));
    for (size_t rank = 0; rank < count; ++rank) {
      if (size_t later = rank + 16; later < count)
        merges_.prefetch(rows[3 * later], rows[3 * later + 1]);
      const i32* row = &rows[3 * rank];
      merges_.add(row[0], row[1], in_order ? row[2] : rank, row[2]);
    }
  }

  // Every way to cut a token into two others is a pair.
  void add_spelled_pairs(const std::vector<i32>& ranks) {
    std::vector<std::array<i32, 3>> pairs;
    for (size_t token = 0; token < ranks.size(); ++token) {
      const u8* text = tokens_.data(token);
      const size_t size = ranks[token] < 0 ? 0 : tokens_.length(token);
      require(size <= 4096);
      for (size_t cut = 1; cut < size; ++cut) {
        i32 left = index_->find(text, cut),
            right = left < 0 ? -1 : index_->find(text + cut, size - cut);
        if (right >= 0) pairs.push_back({left, right, i32(token)});
      }
    }
    merges_ = Merges(pairs.size(), ranks.size());
    for (auto [left, right, token] : pairs) merges_.add(left, right, ranks[token], token);
  }

  // Both "t" + "ea" and "te" + "a" spell "tea", but in any word it forms as it does alone, so only
  // one of them ever merges. Leaving out the others halves the table. To find that pair, this
  // merges the token's bytes with the pairs of all shorter tokens, until two symbols are left.
  void add_forming_pairs(const std::vector<i32>& rows, const std::vector<i32>& ranks) {
    std::vector<i32> last_row(tokens_.size(), -1),
        row_before(rows.size() / 3);  // with the same result
    for (size_t row = 0; row < row_before.size(); ++row)
      row_before[row] = std::exchange(last_row[rows[3 * row + 2]], row);
    const bool in_order = results_rise(rows, std::less_equal());
    auto rank_of = [&](i32 token, i32 left, i32 right) {
      if (!ranks.empty()) return ranks[token];
      i32 row = last_row[token];
      while (row >= 0 && (rows[3 * row] != left || rows[3 * row + 1] != right))
        row = row_before[row];
      return row >= 0 && in_order ? token : row;
    };
    std::vector<std::vector<i32>> by_length;
    for (size_t token = 0; token < tokens_.size(); ++token) {
      by_length.resize(std::max(by_length.size(), tokens_.length(token) + 1));
      by_length[tokens_.length(token)].push_back(token);
    }
    merges_ = Merges(tokens_.size(), std::max(tokens_.size(), row_before.size()));
    WordScratch scratch;
    Word words[kMostWords];
    for (size_t length = 2; length < by_length.size(); ++length)
      for (size_t first = 0; first < by_length[length].size(); first += kMostWords) {
        const i32* ids = &by_length[length][first];
        const size_t count = std::min(kMostWords, by_length[length].size() - first);
        for (size_t i = 0; i < count; ++i)
          words[i].tokens.clear(), first_symbols(tokens_.data(ids[i]), length, words[i].tokens);
        merges_.merge(words, count, scratch);
        for (size_t i = 0; i < count; ++i) {
          const Buffer<WordToken>& pair = words[i].tokens;
          i32 rank = pair.size() == 2 ? rank_of(ids[i], pair[0].id, pair[1].id) : -1;
          if (rank >= 0) merges_.add(pair[0].id, pair[1].id, rank, ids[i]);
        }
      }
  }

  bool symbols_are_bytes() const {
    for (u32 byte = 0; byte < 256; ++byte)
      if (symbols_[byte] < 0 || symbols_[byte] != final_symbols_[byte]) return false;
    return byte_level_;
  }

  void first_symbols(const u8* word, u32 size, Buffer<WordToken>& tokens) const {
    WordToken* out = tokens.room(size);
    if (!byte_symbols_.empty()) {
      for (u32 at = 0; at < size; ++at) out[at] = {byte_symbols_[word[at]], at, at + 1};
      return tokens.set_end(out + size);
    }
    u32 unknown_end = -1;
    for (u32 from = 0, to; from < size; from = to) {
      to = from + (byte_level_ ? 1 : utf8::length(word[from]));
      u32 unit = byte_level_ ? word[from] : utf8::decode(word + from);
      i32 symbol = (to == size ? final_symbols_ : symbols_)[unit];
      if (symbol >= 0) {
        *out++ = {symbol, from, to};
      } else if (!fallback_.empty()) {
        for (u32 at = from; at < to; ++at) *out++ = {fallback_[word[at]], at, at + 1};
      } else if (unknown_ >= 0) {
        if (fuse_unknown_ && unknown_end == from) out[-1].to = to;
        else *out++ = {unknown_, from, to};
        unknown_end = to;
      }
    }
    tokens.set_end(out);
  }

  std::optional<TokenIndex> index_;
  CodePointTable symbols_, final_symbols_;
  std::vector<i32> fallback_, byte_symbols_;  // the last is empty unless every byte is one symbol
  Merges merges_;
  i32 id_count_, missing_id_, unknown_;
  bool byte_level_, fuse_unknown_, whole_words_;
};

}  // namespace kerastok
