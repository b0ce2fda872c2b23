// Asks the caller for the memory of an output.
#pragma once

#include "../api.h"
#include "buffer.h"

namespace kerastok {

struct Allocator {
  KerastokAllocate allocate;
  void* context;

  template <class T>
  T* get(int output, size_t count) const {
    void* memory = allocate(context, output, count);
    if (!memory && count) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }
};

}  // namespace kerastok
