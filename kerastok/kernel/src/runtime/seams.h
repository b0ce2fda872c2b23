// Finds the places where a text may be cut without changing a token. kernel/seams.py proves them.
#pragma once

#include <atomic>
#include <memory>

#include "../api.h"
#include "../steps/utf8.h"
#include "reader.h"

namespace kerastok {

// At first it knows only the seam that most tokenizers have, between a lower-case ASCII letter and
// a space. The table of all seams takes a tenth of a second to prove, so it comes when it is
// missed.
class Seams {
 public:
  enum Kind { kNone, kStop, kResume };  // as in seams.Seam

  explicit Seams(bool before_spaces) : before_spaces_(before_spaces) {}
  ~Seams() { delete table_.load(); }

  void learn(Reader in) {
    auto table = std::make_unique<const Table>(in);
    const Table* none = nullptr;
    if (table_.compare_exchange_strong(none, table.get())) table.release();
  }

  bool are_missed() const { return !table_ && passed_bytes_ > kMostPassedBytes; }

  // The first seam from `at` on, or else the text's size.
  i64 next(KerastokText text, i64 at) {
    const Table* table = table_;
    i64 seam = table || before_spaces_ ? at : text.size;
    while (seam < text.size && kind(table, text, seam) < kStop) ++seam;
    if (!table) passed_bytes_ += std::max<i64>(seam - at - kUsualWordBytes, 0);
    return seam;
  }

  // Where the character starts that precedes the last seam up to `at`, or else 0.
  i64 before_previous(KerastokText text, i64 at) {
    const Table* table = table_;
    i64 seam = table || before_spaces_ ? at : 0;
    while (seam > 0 && kind(table, text, seam) < kResume) --seam;
    if (!table) passed_bytes_ += std::max<i64>(at - seam - kUsualWordBytes, 0);
    return seam ? character_before(text, seam) : 0;
  }

 private:
  static constexpr i32 kPlane = 0x10000;
  static constexpr i64 kUsualWordBytes = 256, kMostPassedBytes = 1 << 19;

  struct Table {
    std::vector<i32> kinds, row_starts, columns;

    explicit Table(Reader in)
        : kinds(in.numbers("kinds", 0, kMaxInt)),
          row_starts(in.numbers("row_starts", 0, kMaxInt)),
          columns(in.numbers("columns", 0, kMaxInt)) {
      require(row_starts.size() == kPlane && columns.size() == kPlane);
      auto most = [](auto& values) {
        return size_t(*std::max_element(values.begin(), values.end()));
      };
      require(most(row_starts) + most(columns) < kinds.size());
    }
  };

  static i64 character_before(KerastokText text, i64 at) {
    i64 start = at - 1;
    while (start > 0 && at - start < 3 && utf8::continues(text.data[start])) --start;
    return start;
  }

  // Of the place before the byte `at`, which is not the first.
  static i32 kind(const Table* table, KerastokText text, i64 at) {
    const u8* right = text.data + at;
    if (!table) return *right == ' ' && 'a' <= right[-1] && right[-1] <= 'z' ? kResume : kNone;
    const u8* left = text.data + character_before(text, at);
    utf8::Sequence first = utf8::next(left, right - left),
                   second = utf8::next(right, text.size - at);
    if (!first.well_formed || left + first.size != right || !second.well_formed || second.size > 3)
      return kNone;
    return table
        ->kinds[table->row_starts[code_of(left, first)] + table->columns[code_of(right, second)]];
  }

  static u32 code_of(const u8* at, utf8::Sequence sequence) {
    u8 padded[4] = {};  // decoding may read past a character's end, and this is the user's memory
    std::memcpy(padded, at, sequence.size);
    return utf8::decode(padded);
  }

  const bool before_spaces_;
  std::atomic<const Table*> table_{nullptr};
  std::atomic<i64> passed_bytes_{0};  // read only for want of a seam
};

}  // namespace kerastok
