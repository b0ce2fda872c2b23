// Reads the tables that program.py wrote. Every value is checked here, so no later loop has to.
#pragma once

#include <optional>

#include "../simd/simd.h"
#include "../steps/utf8.h"
#include "buffer.h"

namespace kerastok {

constexpr i32 kCodePoints = 0x110000;
constexpr i32 kMaxId = (1 << 21) - 2;
constexpr i32 kMaxInt = INT32_MAX;
constexpr size_t kMaxTokenBytes = 1 << 19;

inline void require(bool holds) {
  if (!holds) throw std::invalid_argument("The tokenizer's tables are damaged. Load it again.");
}

// A record of named fields; program.py describes its bytes. `in["model"].flag("byte_level")` reads
// the field of that name in tables.BytePairTables. A field that is missing counts as damage.
class Reader {
 public:
  using Name = std::string_view;

  Reader(const u8* data, size_t size) : data_(data), size_(size) {}

  bool has(Name name) const { return find(name).has_value(); }
  // Whether Python wrote this record from the class named `kind`.
  bool is(Name kind) const { return (*this)["kind"].view() == kind; }
  Reader operator[](Name name) const {
    std::optional<Reader> field = find(name);
    require(field.has_value());
    return *field;
  }
  std::vector<Reader> records(Name name) const {
    std::vector<Reader> items;
    for (Reader rest = (*this)[name]; rest.size_;) items.push_back(rest.take_item());
    return items;
  }

  i32 number(Name name, i32 least, i32 most) const {
    i32 value = (*this)[name].only<i32>();
    require(least <= value && value <= most);
    return value;
  }
  bool flag(Name name) const { return number(name, 0, 1); }
  double real(Name name) const { return (*this)[name].only<double>(); }

  template <class T>
  std::vector<T> array(Name name) const {
    Reader field = (*this)[name];
    require(field.size_ % sizeof(T) == 0);
    std::vector<T> items(field.size_ / sizeof(T));
    if (field.size_) std::memcpy(items.data(), field.data_, field.size_);
    return items;
  }
  std::vector<i32> numbers(Name name, i32 least, i32 most) const {
    auto values = array<i32>(name);
    i32 strays = 0;
    for (i32 value : values) strays |= (value < least) | (value > most);
    require(!strays);
    return values;
  }
  Buffer<u8> bytes(Name name) const {
    Reader field = (*this)[name];
    Buffer<u8> copy;
    copy.append(field.data_, field.size_);
    return copy;
  }
  Buffer<u8> text(Name name) const {
    Buffer<u8> copy = bytes(name);
    require(simd::well_formed(copy.data(), copy.size()));
    return copy;
  }
  // The limits of consecutive slices of `size` items.
  std::vector<i32> bounds(Name name, size_t size) const {
    auto values = numbers(name, 0, i32(size));
    require(!values.empty() && std::is_sorted(values.begin(), values.end()));
    return values;
  }

 private:
  std::string_view view() const { return {reinterpret_cast<const char*>(data_), size_}; }

  template <class T>
  T only() const {
    require(size_ == sizeof(T));
    return load<T>(data_);
  }
  Reader take(size_t size) {
    require(size <= size_);
    data_ += size, size_ -= size;
    return {data_ - size, size};
  }
  Reader take_item() { return take(take(4).only<u32>()); }

  std::optional<Reader> find(Name name) const {
    for (Reader rest = *this; rest.size_;) {
      Reader key = rest.take_item(), value = rest.take_item();
      if (key.view() == name) return value;
    }
    return {};
  }

  const u8* data_;
  size_t size_;
};

class Strings {
 public:
  Strings() = default;
  explicit Strings(Reader in)
      : data_(in.bytes("data")), bounds_(in.bounds("bounds", data_.size())) {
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
    require(simd::well_formed(data_.data(), data_.size()));
    for (size_t at : bounds_) require(at == data_.size() || !utf8::continues(data_[at]));
  }

 private:
  Buffer<u8> data_;
  std::vector<i32> bounds_{0};
};

class CodePointTable {
 public:
  CodePointTable() = default;
  CodePointTable(Reader in, i32 least, i32 most)
      : blocks_(in.numbers("blocks", 0, kMaxId)), values_(in.numbers("values", least, most)) {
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
  // The value of the character at `at`, in a Buffer. All but the last byte of a character pick a
  // row of 64 values, so this need not decode it: "é" is C3 A9, and is in the row of C3 at A9 % 64.
  i32 of(const u8* at) const {
    u32 lead = at[0] - 0xC0;
    if (lead < 48) return values_[rows_[lead * 64 + at[1] % 64] + at[1 + lead / 32] % 64];
    return (*this)[utf8::decode(at)];
  }
  i32 largest() const { return *std::max_element(values_.begin(), values_.end()); }

 private:
  std::vector<i32> blocks_, values_;
  std::vector<i32> rows_;  // where 64 values begin, by the first two of two or three bytes
};

// For each first byte, the `value(code_point)` of all characters that start with it, or kFlagged if
// they differ. So one vector pass settles most characters. Other bytes get 0.
template <class Value>
ByteTable by_first_byte(Value value) {
  ByteTable table{};
  for (u32 c = 0; c < 128; ++c) table[c] = value(c);
  for (u32 lead = 0xC2; lead < 0xF0; ++lead) {
    u32 count = lead < 0xE0 ? 64 : 4096, first = lead % 32 * count;
    table[lead] = value(first);
    for (u32 c = first; c < first + count && table[lead] != kFlagged; ++c)
      if (u8(value(c)) != table[lead]) table[lead] = kFlagged;
  }
  std::fill(&table[0xF0], &table[0xF5], kFlagged);
  return table;
}

}  // namespace kerastok
