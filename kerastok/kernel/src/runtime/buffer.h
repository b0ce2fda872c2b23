// Scratch memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace kerastok {

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

// Loops read and write whole vectors, so every Buffer has this many spare items past its capacity.
constexpr size_t kSlack = 128;
constexpr size_t kMaxItems = (size_t{1} << 31) - 2 * kSlack;

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// A growing array of plain items that, unlike std::vector, leaves new ones unwritten.
template <class T>
class Buffer {
 public:
  Buffer() { grow(0); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept { return swap(other), *this; }
  ~Buffer() { std::free(items_); }

  T* data() const { return items_; }
  T* end() const { return items_ + size_; }
  T& operator[](size_t index) const { return items_[index]; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  void clear() { size_ = 0; }
  void set_end(T* end) { size_ = end - items_; }

  // Makes room for `count` more items, and gives the first.
  T* room(size_t count) {
    if (size_ + count > capacity_) grow(size_ + count);
    return end();
  }
  T* resize(size_t size) {
    if (size > capacity_) grow(size);
    size_ = size;
    return items_;
  }
  void push(const T& item) {
    *room(1) = item;
    ++size_;
  }
  void append(const T* from, size_t count) {
    if (count) std::memcpy(room(count), from, count * sizeof(T));
    size_ += count;
  }
  // Faster for short runs. `from` must be in a Buffer too, since this reads into the slack.
  void append_padded(const T* from, size_t count) {
    constexpr size_t kStep = 32 / sizeof(T);
    T* to = room(count);
    size_t done = 0;
    do std::memcpy(to + done, from + done, 32);
    while ((done += kStep) < count);
    size_ += count;
  }
  void swap(Buffer& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

 private:
  __attribute__((noinline)) void grow(size_t needed) {
    if (needed > kMaxItems) throw std::length_error("A text grows past 2 GiB. Split it first.");
    size_t capacity = std::min(std::max(needed, capacity_ * 2), kMaxItems);
    void* moved = std::realloc(items_, (capacity + kSlack) * sizeof(T));
    if (!moved) throw std::bad_alloc();
    items_ = static_cast<T*>(moved);
    capacity_ = capacity;
  }

  T* items_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace kerastok
