// The kernel's C interface, for Python and for the TensorFlow ops. All of it is thread-safe.
// A function that fails returns 0 and writes why into `error`, which has KERASTOK_ERROR_SIZE bytes.
#pragma once

#include <stdint.h>

#define KERASTOK_EXPORT extern "C" __attribute__((visibility("default")))

enum { KERASTOK_ERROR_SIZE = 256 };
enum { KERASTOK_NO_OFFSETS, KERASTOK_BYTE_OFFSETS, KERASTOK_CHAR_OFFSETS };
// Row splits are int64. The others are int32, but for the bytes that detokenizing gives as VALUES.
enum { KERASTOK_VALUES, KERASTOK_ROW_SPLITS, KERASTOK_STARTS, KERASTOK_ENDS, KERASTOK_WORDS };

// The fields of dense rows. The mask is bool and the others are int32.
enum class KerastokField {
  token_ids,
  padding_mask,
  segment_ids,
  starts,
  ends,
  word_ids,
  sequence_ids,
  sample_index,  // one for each row
};
constexpr int kKerastokFieldCount = 8;
constexpr const char* kKerastokFieldNames[kKerastokFieldCount] = {
    "token_ids", "padding_mask", "segment_ids",  "starts",
    "ends",      "word_ids",     "sequence_ids", "sample_index"};

struct KerastokProgram;

struct KerastokText {
  const uint8_t* data;
  int64_t size;
};

// One side of a batch. With `word_splits`, the texts are words, which those group into samples.
struct KerastokSamples {
  const KerastokText* texts;
  int64_t text_count;
  const int32_t* word_splits;
  int64_t split_count;
};

// What kernel/layout.py's `settings` gives, under the same names.
struct KerastokLayout {
  static constexpr int kMaxSlots = 258;
  static constexpr int32_t kText = -1, kPair = -2;  // in `slot_ids`

  int32_t length;  // -1 pads to the longest row, and cuts nothing
  int32_t stride;  // -1 gives each sample one row
  int32_t pad_id, unit;
  int32_t pads_left, cuts_left, cuts_first, cuts_second;
  int32_t wanted[kKerastokFieldCount];
  int32_t slot_count, slot_ids[kMaxSlots], slot_segments[kMaxSlots];

  // `number(name)` gives a setting. `numbers(name, into, most)` copies a list, and gives its size.
  template <class Number, class Numbers>
  void read(Number number, Numbers numbers) {
    length = number("length");
    stride = number("stride");
    pad_id = number("pad_id");
    unit = number("unit");
    pads_left = number("pads_left");
    cuts_left = number("cuts_left");
    cuts_first = number("cuts_first");
    cuts_second = number("cuts_second");
    for (int field = 0; field < kKerastokFieldCount; ++field) {
      char name[32] = "wants_";
      wanted[field] = number(__builtin_strcat(name, kKerastokFieldNames[field]));
    }
    slot_count = numbers("slot_ids", slot_ids, kMaxSlots);
    if (numbers("slot_segments", slot_segments, kMaxSlots) != slot_count) slot_count = 0;
  }
};

// Each gives memory for an output, or null. They are called on the caller's thread.
using KerastokAllocate = void* (*)(void* context, int output, int64_t count);
using KerastokAllocateRows = void* (*)(void* context, KerastokField, int64_t rows, int64_t length);

// A program's first 16 bytes name it: while it is open, opening it again shares it and its caches.
KERASTOK_EXPORT KerastokProgram* kerastok_open(const uint8_t* data, int64_t size, char* error);
KERASTOK_EXPORT void kerastok_close(KerastokProgram* program);

// `threads` is the most to use; 0 stands for all the cores that are not tokenizing already.
KERASTOK_EXPORT int kerastok_tokenize(KerastokProgram* program, const KerastokText* texts,
                                      int64_t count, int add_template, int unit, int threads,
                                      KerastokAllocate allocate, void* context, char* error);

// Dense rows of `sides[0]`, and of `sides[1]` if the layout has a slot for a pair.
KERASTOK_EXPORT int kerastok_encode(KerastokProgram* program, const KerastokSamples* sides,
                                    const KerastokLayout* layout, int threads,
                                    KerastokAllocateRows allocate, void* context, char* error);

// Whether dense rows have read much text only for want of a table of seams; and that table.
KERASTOK_EXPORT int kerastok_misses_seams(KerastokProgram* program);
KERASTOK_EXPORT int kerastok_learn_seams(KerastokProgram* program, const uint8_t* data,
                                         int64_t size, char* error);

KERASTOK_EXPORT int kerastok_detokenize(KerastokProgram* program, const int64_t* ids,
                                        int64_t id_count, const int64_t* row_splits,
                                        int64_t split_count, int skip_special,
                                        KerastokAllocate allocate, void* context, char* error);
