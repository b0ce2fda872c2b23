// Hides tokens for a masked language model. kernel/masking.py says the same in Python, and the two
// draw the same random numbers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

namespace masking {

constexpr int64_t kMillion = 1000000;

struct Recipe {
  const uint8_t* is_plain;  // for each id, whether it may be hidden, or stand in for another
  int64_t vocabulary_size;
  int32_t mask_id, per_million;

  // The most tokens that a row hides.
  int64_t width(int64_t length) const { return (length * per_million + kMillion - 1) / kMillion; }
};

struct Rows {
  template <class T>
  using Cells = std::pair<const T*, int64_t>;  // and how many there are

  Cells<int32_t> ids;
  Cells<bool> padding_mask;
  Cells<int32_t> word_ids;  // none if each token is chosen by itself
  int64_t count, length;

  bool agree() const {
    int64_t cells = count * length;
    return count >= 0 && length >= 0 && ids.second == cells && padding_mask.second == cells &&
           (word_ids.second == cells || !word_ids.second);
  }
};

enum Output { kIds, kPositions, kLabels, kWeights };

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  int64_t below(uint64_t limit) {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return (bits >> 32) * limit >> 32;
  }

 private:
  uint64_t state_;
};

// `allocate(output, width)` gives the memory for each row of an output. A failure fills `error`.
template <class Allocate>
bool mask_rows(const Recipe recipe, const Rows rows, uint64_t seed, char* error,
               Allocate allocate) {
  auto fail = [&](const char* message) { return std::strcpy(error, message), false; };
  if (!rows.agree()) return fail("padding_mask and word_ids must have the shape of token_ids.");
  const int64_t length = rows.length, width = recipe.width(length);
  std::unique_ptr<int32_t[]> scratch(new (std::nothrow) int32_t[2 * length + 1]);
  std::unique_ptr<uint64_t[]> chosen(new (std::nothrow) uint64_t[length / 64 + 1]());
  auto* masked_ids = static_cast<int32_t*>(allocate(kIds, length));
  auto* positions = static_cast<int32_t*>(allocate(kPositions, width));
  auto* labels = static_cast<int32_t*>(allocate(kLabels, width));
  auto* weights = static_cast<float*>(allocate(kWeights, width));
  if (!rows.ids.second) return true;
  if (!(scratch && chosen && masked_ids && positions && labels && weights))
    return fail("Out of memory. Use smaller batches.");
  int32_t *starts = scratch.get(), *continues = starts + length;
  continues[length] = false;
  std::copy_n(rows.ids.first, rows.count * length, masked_ids);
  std::fill_n(positions, rows.count * width, 0);
  std::fill_n(labels, rows.count * width, 0);
  std::fill_n(weights, rows.count * width, 0);
  Random random(seed);

  for (int64_t row = 0; row < rows.count; ++row) {
    int32_t* ids = masked_ids + row * length;
    const bool* is_token = rows.padding_mask.first + row * length;
    const int32_t* words = rows.word_ids.second ? rows.word_ids.first + row * length : nullptr;
    auto can_hide = [&](int64_t at) {
      return is_token[at] && uint64_t(ids[at]) < uint64_t(recipe.vocabulary_size) &&
             recipe.is_plain[ids[at]];
    };

    // Finds where each word starts. Storing always and counting sometimes needs no branch.
    int64_t word_count = 0, token_count = 0;
    if (words) {
      bool previous = false;
      for (int64_t at = 0; at < length; ++at) {
        bool here = can_hide(at);
        continues[at] = here & previous & (words[at] == words[at - previous]);
        starts[word_count] = at;
        word_count += here & !continues[at];
        token_count += previous = here;
      }
    } else {
      for (int64_t at = 0; at < length; ++at) starts[word_count] = at, word_count += can_hide(at);
      token_count = word_count;
    }

    // Shuffles the words only as far as needed, and takes those that fit.
    int64_t wanted = (token_count * recipe.per_million + random.below(kMillion)) / kMillion;
    wanted = std::max<int64_t>(wanted, 1);
    while (wanted && word_count) {
      int32_t& drawn = starts[random.below(word_count)];
      int64_t start = drawn, end = start + 1;
      drawn = starts[--word_count];
      while (words && continues[end]) ++end;
      if (end - start > wanted) continue;
      wanted -= end - start;
      for (int64_t at = start; at < end; ++at) chosen[at / 64] |= uint64_t{1} << at % 64;
    }

    // Reading the set bits gives the positions in order, and leaves them clear for the next row.
    int64_t slot = row * width;
    for (int64_t block = 0; block * 64 < length; ++block) {
      for (uint64_t& bits = chosen[block]; bits; bits &= bits - 1, ++slot) {
        int64_t at = block * 64 + __builtin_ctzll(bits);
        positions[slot] = at, labels[slot] = ids[at], weights[slot] = 1;
        int64_t tenth = random.below(10);
        ids[at] = tenth < 8 ? recipe.mask_id : ids[at];
        if (tenth != 8) continue;
        do ids[at] = random.below(recipe.vocabulary_size);
        while (!recipe.is_plain[ids[at]]);
      }
    }
  }
  return true;
}

}  // namespace masking
