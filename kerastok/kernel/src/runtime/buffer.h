// Scratch memory.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kerastok {

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i32 = int32_t;
using i64 = int64_t;

// Loops read and write whole vectors, so every Buffer has this many spare items past its capacity.
// It starts on a cache line, and the 16 bytes before it can be read too.
constexpr size_t kSlack = 128;
constexpr size_t kMaxItems = (size_t{1} << 31) - 2 * kSlack;

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(void* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

// A step of a hash: every bit of the result depends on all bits of both numbers.
inline u64 mix(u64 left, u64 right) {
  __uint128_t product = __uint128_t(left ^ 0x9E3779B97F4A7C15) * (right ^ 0xD6E8FEB86659FD93);
  return u64(product) ^ u64(product >> 64);
}

template <class T>
T* align_up(T* at, size_t alignment) {
  return reinterpret_cast<T*>((uintptr_t(at) + alignment - 1) / alignment * alignment);
}

constexpr size_t kPage = 4096, kHugePage = 2 << 20;

// Huge pages cost fewer faults and fewer misses of the TLB. The system may say no.
inline void ask_for_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t size) {
#if defined(MADV_HUGEPAGE)
  size_t into_page = uintptr_t(memory) % kPage;
  madvise(static_cast<u8*>(memory) - into_page, size + into_page, MADV_HUGEPAGE);
#endif
}

// A growing array of plain items that, unlike std::vector, leaves new ones unwritten.
template <class T>
class Buffer {
 public:
  Buffer() { grow(0); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept { return swap(other), *this; }
  ~Buffer() { std::free(memory_); }

  T* data() const { return items_; }
  T* begin() const { return items_; }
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
    set_end(copy_padded(from, count, room(count)));
  }
  static T* copy_padded(const T* from, size_t count, T* to) {
    constexpr size_t kStep = 32 / sizeof(T);
    size_t done = 0;
    do std::memcpy(to + done, from + done, 32);
    while (__builtin_expect((done += kStep) < count, 0));
    return to + count;
  }
  void swap(Buffer& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

 private:
  __attribute__((noinline)) void grow(size_t needed) {
    if (needed > kMaxItems) throw std::length_error("A text grows past 2 GiB. Split it first.");
    size_t capacity = std::min(std::max(needed, capacity_ * 2), kMaxItems);
    size_t bytes = (capacity + kSlack) * sizeof(T) + 80;
    size_t old_start = reinterpret_cast<u8*>(items_) - memory_;
    u8* moved = static_cast<u8*>(std::realloc(memory_, bytes));
    if (!moved) throw std::bad_alloc();
    if (bytes >= 2 * kHugePage) ask_for_huge_pages(moved, bytes);
    u8* start = align_up(moved + 16, 64);
    if (start != moved + old_start) std::memmove(start, moved + old_start, size_ * sizeof(T));
    memory_ = moved, items_ = reinterpret_cast<T*>(start);
    capacity_ = capacity;
  }

  u8* memory_ = nullptr;
  T* items_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace kerastok
