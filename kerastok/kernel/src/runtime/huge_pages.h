// Memory for large tables that are read at random. On small pages, most reads would miss the TLB.
#pragma once

#include <sys/mman.h>

#include <memory>

#include "buffer.h"

namespace kerastok {

// A fixed number of items that start as zeros. A page takes no memory until it is used.
template <class T>
class Table {
 public:
  explicit Table(size_t size = 1) : size_(size) {
    const size_t bytes = size * sizeof(T), spare = bytes >= kHugePage / 4 ? 2 * kHugePage : 0;
    void* memory = mmap(0, bytes + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    mapping_ = {memory, Unmap{bytes + spare}};
    items_ = align_up(static_cast<T*>(memory), spare ? kHugePage : 1);
    if (spare) ask_for_huge_pages(memory, bytes + spare);
  }

  size_t size() const { return size_; }
  T* data() const { return items_; }
  T& operator[](size_t index) const { return items_[index]; }

  // A page that is read before it is written costs two faults, and may not stay huge.
  void take_pages(size_t items) {
    for (size_t at = 0; at < items * sizeof(T); at += kPage) reinterpret_cast<u8*>(items_)[at] = 0;
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* memory) const { munmap(memory, bytes); }
  };

  std::unique_ptr<void, Unmap> mapping_;
  T* items_;
  size_t size_;
};

}  // namespace kerastok
