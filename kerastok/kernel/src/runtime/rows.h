// Lays tokens out as dense rows: template, truncation, windows and padding. The rules are those of
// `tokenizers`, and graph/portable/layout.py follows the same.
#pragma once

#include <array>
#include <numeric>

#include "excerpts.h"

namespace kerastok {

class Rows {
 public:
  Rows(PrefixedTokenizer& tokenizer, const KerastokSamples* sides, const KerastokLayout& layout,
       int threads)
      : layout_(layout), excerpts_(tokenizer, layout.unit, threads) {
    read_template();
    if (sides[0].word_splits) read_words(sides);
    else read_texts(sides);
    rows_.reserve(samples_[0].size());
    for (size_t sample = 0; sample < samples_[0].size(); ++sample) add_rows(sample);
  }

  void write(KerastokAllocateRows allocate, void* context) const {
    using Field = KerastokField;
    i64 length = std::max(layout_.length, 0);
    for (const Row& row : rows_) length = std::max(length, used(row));
    for (int index = 0; index < kKerastokFieldCount; ++index) {
      if (!layout_.wanted[index]) continue;
      Field field = Field(index);
      void* memory = allocate(context, field, rows_.size(), length);
      if (!memory && !rows_.empty() && length) throw std::bad_alloc();
      i32* numbers = static_cast<i32*>(memory);
      if (field == Field::padding_mask) write_mask(static_cast<u8*>(memory), length);
      else if (field != Field::sample_index) write_field(field, numbers, length);
      else if (!memory && !rows_.empty()) throw std::bad_alloc();
      else
        for (const Row& row : rows_) *numbers++ = row.sample;
    }
  }

 private:
  using Counts = std::array<i64, 2>;  // for a text and its pair
  struct Row {
    i32 sample;
    Counts from, count;
  };

  // English has about 4.5 bytes in a token, so the first try is nearly always enough.
  static constexpr i64 kBytesPerToken = 6, kLeastBytes = 32, kGrowth = 4;

  static int side_of(i32 slot_id) { return slot_id == KerastokLayout::kPair; }

  void read_template() {
    require(0 < layout_.slot_count && layout_.slot_count <= KerastokLayout::kMaxSlots);
    Counts uses{};
    for (int slot = 0; slot < layout_.slot_count; ++slot) {
      i32 id = layout_.slot_ids[slot];
      if (id >= 0) ++added_;
      else ++uses[side_of(id)];
    }
    side_count_ = 1 + uses[1];
    room_ = layout_.length < 0 ? kMaxInt : layout_.length - added_;
    require(uses[0] == 1 && uses[1] <= 1 && room_ >= 0);
    require(layout_.cuts_first || (layout_.cuts_second && side_count_ == 2));
  }

  void check_paired() const {
    if (side_count_ == 2 && samples_[0].size() != samples_[1].size())
      throw std::invalid_argument("There must be as many pairs as texts, but there are " +
                                  std::to_string(samples_[1].size()) + " and " +
                                  std::to_string(samples_[0].size()) + ".");
  }

  static std::vector<size_t> all_of(size_t count) {
    std::vector<size_t> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    return indices;
  }

  // Reads a little of each text, and then more of those that gave too few tokens.
  void read_texts(const KerastokSamples* sides) {
    for (int side = 0; side < side_count_; ++side) samples_[side].resize(sides[side].text_count);
    check_paired();
    i64 bytes = layout_.stride < 0 ? room_ * kBytesPerToken + kLeastBytes : kMaxInt;
    std::vector<size_t> pending = all_of(samples_[0].size()), which;
    for (; !pending.empty(); bytes *= kGrowth) {
      for (int side = 0; side < side_count_; ++side) {
        which.clear();
        for (size_t sample : pending)
          if (needs_more(sample, side)) which.push_back(sample);
        excerpts_.read(sides[side].texts, which, side == 0, bytes, layout_.cuts_left,
                       samples_[side].data());
      }
      auto is_done = [&](size_t sample) {
        return !needs_more(sample, 0) && !(side_count_ == 2 && needs_more(sample, 1));
      };
      pending.erase(std::remove_if(pending.begin(), pending.end(), is_done), pending.end());
    }
  }

  bool needs_more(size_t sample, int side) const {
    const Excerpt& own = samples_[side][sample];
    if (own.is_whole) return false;
    if (own.count <= room_) return true;
    // An odd token goes to the longer text of a pair, so we must know which that is.
    bool shares_odd = side_count_ == 2 && layout_.cuts_first && layout_.cuts_second && room_ % 2;
    return shares_odd && own.count <= samples_[!side][sample].count;
  }

  void read_words(const KerastokSamples* sides) {
    for (int side = 0; side < side_count_; ++side) {
      auto [texts, count, splits, split_count] = sides[side];
      require(splits && split_count > 0 && splits[0] >= 0 && splits[split_count - 1] <= count &&
              std::is_sorted(splits, splits + split_count));
      std::vector<Excerpt> words(count);
      excerpts_.read(texts, all_of(count), false, kMaxInt, false, words.data());
      for (const i32* split = splits; split + 1 != splits + split_count; ++split) {
        // The words' tokens lie one after the other, so a sample starts where its first word does.
        Excerpt& sample = samples_[side].emplace_back();
        for (i32 at = split[0]; at < split[1]; ++at) {
          if (words[at].words) std::fill_n(words[at].words, words[at].count, at - split[0]);
          if (at == split[0]) sample = words[at];
          else sample.count += words[at].count;
        }
      }
    }
    check_paired();
  }

  // How many tokens of each text fit one row. In a room of 5, (7, 6) keeps (3, 2), and (1, 9)
  // keeps (1, 4).
  Counts kept(Counts counts) const {
    auto [first, second] = counts;
    if (first + second <= room_) return counts;
    if (side_count_ == 1) return {room_, 0};
    if (layout_.cuts_first && layout_.cuts_second) {
      i64 share = first > second ? room_ - room_ / 2 : room_ / 2;
      first = std::min(first, std::max(share, room_ - second));
      return {first, std::min(second, room_ - first)};
    }
    int cut = layout_.cuts_second;
    if (counts[!cut] >= room_)
      throw std::invalid_argument(std::string("With truncation=\"") +
                                  (cut ? "only_second" : "only_first") +
                                  "\", the other text alone fills the " + std::to_string(room_) +
                                  " tokens that a pair has room for. Raise sequence_length, or use "
                                  "truncation=\"longest_first\".");
    counts[cut] = room_ - counts[!cut];
    return counts;
  }

  void add_rows(size_t sample) {
    Counts counts{samples_[0][sample].count, side_count_ == 2 ? samples_[1][sample].count : 0};
    Counts keep = kept(counts), step{}, windows{1, 1};
    for (int side = 0; side < side_count_ && layout_.stride >= 0; ++side) {
      if (keep[side] == counts[side]) continue;
      step[side] = keep[side] - layout_.stride;
      if (step[side] <= 0)
        throw std::invalid_argument(
            "A text of a pair has room for no more tokens than stride=" +
            std::to_string(layout_.stride) +
            ", so its windows can't advance. Lower stride, or raise sequence_length.");
      windows[side] += (counts[side] - keep[side] + step[side] - 1) / step[side];
    }
    auto add_row = [&](Counts window) {
      Row& row = rows_.emplace_back(Row{i32(sample), {}, {}});
      for (int side : {0, 1}) {
        i64 passed = window[side] * step[side], remaining = counts[side] - passed;
        row.count[side] = std::min(keep[side], remaining);
        row.from[side] = layout_.cuts_left ? remaining - row.count[side] : passed;
      }
    };
    if (windows[0] * windows[1] > kMaxInt) throw std::bad_alloc();
    // A pair gets each combination. Those of the text's first window come last, but for (0, 0).
    add_row({0, 0});
    for (i64 first = 1; first < windows[0]; ++first)
      for (i64 second = 0; second < windows[1]; ++second) add_row({first, second});
    for (i64 second = 1; second < windows[1]; ++second) add_row({0, second});
  }

  i64 used(const Row& row) const { return added_ + row.count[0] + row.count[1]; }

  void write_mask(u8* out, i64 length) const {
    std::fill_n(out, rows_.size() * length, 0);
    for (const Row& row : rows_) {
      std::fill_n(out + (layout_.pads_left ? length - used(row) : 0), used(row), 1);
      out += length;
    }
  }

  void write_field(KerastokField field, i32* out, i64 length) const {
    using Field = KerastokField;
    i32* Excerpt::* column = field == Field::token_ids  ? &Excerpt::ids
                             : field == Field::starts   ? &Excerpt::starts
                             : field == Field::ends     ? &Excerpt::ends
                             : field == Field::word_ids ? &Excerpt::words
                                                        : nullptr;
    require(!column || field == Field::token_ids || layout_.unit != KERASTOK_NO_OFFSETS);
    const i32 none = field == Field::word_ids || field == Field::sequence_ids ? -1 : 0;
    fill(out, rows_.size() * length, field == Field::token_ids ? layout_.pad_id : none);

    // What each slot writes, unless it copies a text's column.
    i32 constants[KerastokLayout::kMaxSlots];
    for (int slot = 0; slot < layout_.slot_count; ++slot) {
      i32 id = layout_.slot_ids[slot];
      constants[slot] = field == Field::token_ids                ? id
                        : field == Field::segment_ids            ? layout_.slot_segments[slot]
                        : field == Field::sequence_ids && id < 0 ? side_of(id)
                                                                 : none;
    }
    for (const Row& row : rows_) {
      i32* at = out + (layout_.pads_left ? length - used(row) : 0);
      for (int slot = 0; slot < layout_.slot_count; ++slot) {
        if (layout_.slot_ids[slot] >= 0) {
          *at++ = constants[slot];
          continue;
        }
        int side = side_of(layout_.slot_ids[slot]);
        i64 count = row.count[side];
        if (column) std::copy_n(samples_[side][row.sample].*column + row.from[side], count, at);
        else if (constants[slot] != none) std::fill_n(at, count, constants[slot]);
        at += count;
      }
      out += length;
    }
  }

  // Most fields are padded with 0 or -1, which memset writes with the processor's widest vectors.
  static void fill(i32* out, size_t count, i32 value) {
    if (count && (value == 0 || value == -1)) std::memset(out, value, count * sizeof(i32));
    else std::fill_n(out, count, value);
  }

  const KerastokLayout& layout_;
  Excerpts excerpts_;
  int side_count_ = 1;
  i64 added_ = 0, room_ = 0;  // the template's tokens, and what they leave of a row
  std::array<std::vector<Excerpt>, 2> samples_;
  std::vector<Row> rows_;
};

}  // namespace kerastok
