// A copy of an array in the form of DLPack, which TensorFlow takes six times as fast as NumPy's.
// NumPy's own capsules won't do: freeing one needs the GIL, which TensorFlow's threads must not
// wait for, and its memory is not aligned as TensorFlow's ops demand.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

namespace dlpack {

enum Kind : uint8_t { kInt = 0, kFloat = 2, kBool = 6 };
constexpr int kMaxRank = 8;

// DLManagedTensor, and then its shape. The items follow in the same block.
struct alignas(64) Tensor {
  void* data;
  int32_t device_type = 1 /* the CPU */, device_id = 0;
  int32_t rank;
  Kind kind;
  uint8_t bits;
  uint16_t lanes = 1;
  int64_t *shape, *strides = nullptr;
  uint64_t byte_offset = 0;
  void* block;
  void (*release)(Tensor*) = [](Tensor* self) { std::free(self->block); };
  int64_t extents[kMaxRank];
};

// Null if there is no memory.
template <class Extent>
Tensor* copy(const void* items, size_t size, Kind kind, int item_size, const Extent* shape,
             int rank) {
  void* block = std::malloc(alignof(Tensor) + sizeof(Tensor) + size);
  if (!block) return nullptr;
  auto* tensor =
      new (reinterpret_cast<void*>((uintptr_t(block) | (alignof(Tensor) - 1)) + 1)) Tensor;
  tensor->block = block;
  tensor->data = std::memcpy(static_cast<void*>(tensor + 1), items, size);
  tensor->rank = rank, tensor->kind = kind, tensor->bits = 8 * item_size;
  tensor->shape = tensor->extents;
  for (int axis = 0; axis < rank; ++axis) tensor->shape[axis] = shape[axis];
  return tensor;
}

}  // namespace dlpack
