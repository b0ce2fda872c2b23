// Reads the tables that program.py wrote. Every value is checked here, so no later loop has to.
#pragma once

#include "buffer.h"
#include "../simd/simd.h"

namespace kerastok {

constexpr i32 kCodePoints = 0x110000;
constexpr i32 kMaxId = (1 << 21) - 2;
constexpr i32 kMaxInt = INT32_MAX;
constexpr size_t kMaxTokenBytes = 1 << 19;

inline void require(bool holds) {
  if (!holds) throw std::invalid_argument("The tokenizer's tables are damaged. Load it again.");
}

class Reader {
 public:
  Reader(const u8* data, size_t size) : next_(data), end_(data + size) {}

  i32 number(i32 least, i32 most) {
    i32 value = load<i32>(take(4));
    require(least <= value && value <= most);
    return value;
  }
  bool flag() { return number(0, 1); }

  template <class T>
  std::vector<T> array() {
    size_t size = number(0, kMaxInt);
    require(size % sizeof(T) == 0);
    const u8* from = take(size);
    std::vector<T> items(size / sizeof(T));
    if (size) std::memcpy(items.data(), from, size);
    return items;
  }
  std::vector<i32> numbers(i32 least, i32 most) {
    auto values = array<i32>();
    for (i32 value : values) require(least <= value && value <= most);
    return values;
  }
  Buffer<u8> bytes() {
    size_t size = number(0, kMaxInt);
    Buffer<u8> copy;
    copy.append(take(size), size);
    return copy;
  }
  Buffer<u8> text() {
    Buffer<u8> copy = bytes();
    require(simd::well_formed(copy.data(), copy.size()));
    return copy;
  }
  // The limits of consecutive slices of `size` items.
  std::vector<i32> bounds(size_t size) {
    auto values = numbers(0, i32(size));
    require(!values.empty() && std::is_sorted(values.begin(), values.end()));
    return values;
  }

 private:
  const u8* take(size_t size) {
    require(size <= size_t(end_ - next_));
    return (next_ += size) - size;
  }

  const u8 *next_, *end_;
};

class Strings {
 public:
  Strings() = default;
  explicit Strings(Reader& in) : data_(in.bytes()), bounds_(in.bounds(data_.size())) {
    require(size() <= size_t(kMaxId));
    for (size_t i = 0; i < size(); ++i) require(length(i) <= kMaxTokenBytes);
  }

  size_t size() const { return bounds_.size() - 1; }
  const u8* data(size_t index) const { return data_.data() + bounds_[index]; }
  size_t length(size_t index) const { return bounds_[index + 1] - bounds_[index]; }
  std::string_view operator[](size_t index) const {
    return {reinterpret_cast<const char*>(data(index)), length(index)};
  }
  void require_text() const {
    for (size_t i = 0; i < size(); ++i) require(simd::well_formed(data(i), length(i)));
  }

 private:
  Buffer<u8> data_;
  std::vector<i32> bounds_{0};
};

class CodePointTable {
 public:
  CodePointTable() = default;
  CodePointTable(Reader& in, i32 least, i32 most)
      : blocks_(in.numbers(0, kMaxId)), values_(in.numbers(least, most)) {
    require(blocks_.size() == kCodePoints / 128);
    for (i32& block : blocks_) require(size_t(block *= 128) + 128 <= values_.size());
    for (u32 lead = 0; lead < 48; ++lead)
      for (u32 second = 0; second < 64; ++second) {
        u32 first = lead < 32 ? lead << 6 : (lead - 32) << 12 | second << 6;
        rows_.push_back(blocks_[first / 128] + first % 128);
      }
  }

  i32 operator[](u32 code_point) const {
    return values_[blocks_[code_point / 128] + code_point % 128];
  }
  // The value of the character at `at`, in a Buffer; 0 for a marker.
  i32 of(const u8* at) const {
    u32 lead = at[0] - 0xC0;
    if (lead < 48) return values_[rows_[lead * 64 + at[1] % 64] + at[1 + lead / 32] % 64];
    return at[0] > 0xF4 ? 0 : (*this)[utf8::decode(at)];
  }
  i32 largest() const { return *std::max_element(values_.begin(), values_.end()); }

 private:
  std::vector<i32> blocks_, values_;
  std::vector<i32> rows_;  // where 64 values begin, by the first two of two or three bytes
};

}  // namespace kerastok
