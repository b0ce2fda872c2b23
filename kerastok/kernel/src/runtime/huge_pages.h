// Memory for large tables that are read at random. On small pages, most reads would miss the TLB.
#pragma once

#include <sys/mman.h>

#include "buffer.h"

namespace kerastok {

template <class T>
struct HugePages {
  using value_type = T;
  static constexpr size_t kPage = 2 << 20;

  T* allocate(size_t count) {
    size_t size = count * sizeof(T), alignment = size >= kPage / 4 ? kPage : 64;
    size = (size + alignment - 1) / alignment * alignment;
    void* memory;
    if (posix_memalign(&memory, alignment, size)) throw std::bad_alloc();
#if defined(MADV_HUGEPAGE)
    if (alignment == kPage) madvise(memory, size, MADV_HUGEPAGE);
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, size_t) { std::free(memory); }
  bool operator==(const HugePages&) const { return true; }
  bool operator!=(const HugePages&) const { return false; }

  HugePages() = default;
  template <class Other>
  HugePages(const HugePages<Other>&) {}
};

template <class T>
using Table = std::vector<T, HugePages<T>>;

}  // namespace kerastok
