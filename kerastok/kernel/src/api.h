// The kernel's C interface, for ctypes and for the TensorFlow op. All of it is thread-safe.
// A function that fails returns 0 and writes why into `error`, which has KERASTOK_ERROR_SIZE bytes.
#pragma once

#include <stdint.h>

#define KERASTOK_EXPORT extern "C" __attribute__((visibility("default")))

enum { KERASTOK_ERROR_SIZE = 256 };
enum { KERASTOK_NO_OFFSETS, KERASTOK_BYTE_OFFSETS, KERASTOK_CHAR_OFFSETS };
// Row splits are int64. The others are int32, but for the bytes that detokenizing gives as VALUES.
enum { KERASTOK_VALUES, KERASTOK_ROW_SPLITS, KERASTOK_STARTS, KERASTOK_ENDS, KERASTOK_WORDS };

struct KerastokProgram;

struct KerastokText {
  const uint8_t* data;
  int64_t size;
};

// Gives memory for `count` items of an output, or null. It is called on the caller's thread.
using KerastokAllocate = void* (*)(void* context, int output, int64_t count);

// A program's first 16 bytes name it: while it is open, opening it again shares it and its caches.
KERASTOK_EXPORT KerastokProgram* kerastok_open(const uint8_t* data, int64_t size, char* error);
KERASTOK_EXPORT void kerastok_close(KerastokProgram* program);

// `threads` is the most to use; 0 stands for all the cores that are not tokenizing already.
KERASTOK_EXPORT int kerastok_tokenize(KerastokProgram* program, const KerastokText* texts,
                                      int64_t count, int add_template, int unit, int threads,
                                      KerastokAllocate allocate, void* context, char* error);

KERASTOK_EXPORT int kerastok_detokenize(KerastokProgram* program, const int32_t* ids,
                                        int64_t id_count, const int64_t* row_splits,
                                        int64_t split_count, int skip_special,
                                        KerastokAllocate allocate, void* context, char* error);
