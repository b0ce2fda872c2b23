// What the bytes that the vector passes read and write stand for.
#pragma once

#include <array>

#include "../runtime/buffer.h"

namespace kerastok {

// In a text, bytes that UTF-8 never uses are markers.
constexpr u8 kTextEnd = 0xFD;  // also stands first in the buffer
constexpr u8 kFinishedToken = 0xFE;
constexpr u8 kPieceBreak = 0xFF;

inline bool is_marker(u8 byte) { return byte >= kTextEnd; }

using ByteTable = std::array<u8, 256>;
constexpr u8 kFlagged = 0xFC;  // in a ByteTable: this byte needs a closer look
constexpr u8 kInside = 0x80;   // on a class or state: not the first byte of its character

// The bits of a byte's mark. A marker is a stretch by itself, and is never selected.
constexpr u8 kBegins = 0x80;    // a stretch begins here
constexpr u8 kSelected = 0x40;  // set on all bytes of a selected stretch
constexpr u8 kBySplit = 0x20;   // with kBegins: a split cut here, not just the model's Cuts
constexpr u8 kBeginsPiece = kBegins | kBySplit;

namespace simd {

constexpr size_t kBlock = 64;         // bytes, one for each bit of a u64
constexpr size_t kBatch = 1024;       // flagged bytes are listed for this many bytes at a time
constexpr size_t kWordBatch = 32768;  // and stretches for this many

// Stretch `i` runs from `starts[i]` to `ends[i]`. If one is `open`, it ends in a later batch.
struct Stretches {
  alignas(64) u32 starts[kWordBatch + kSlack], ends[kWordBatch + kSlack];
  size_t count = 0;
  bool open = false;
};

// A split that looks only at two neighbours, of at most 8 classes. It cuts between the classes 2
// and 0 if `cuts_after[2]` has bit 0.
struct PairRule {
  u8 cuts_after[16], marks[16];
};

// Which of 256 classes may be neighbours in a token. A table of all pairs is too large for vectors,
// so each class is in one of 8 groups, and has a bit for each group that may follow it or precede
// it.
struct CutRule {
  ByteTable group, groups_after, groups_before;
};

// A machine of at most 32 symbols and states. `cells[symbol << state_bits | state]` has the next
// state in its low bits, and the byte's mark above them.
constexpr u8 kSmallState = 0x1F;
struct SmallMachine {
  alignas(64) u8 cells[1024];
  int state_bits, pages;
};

}  // namespace simd
}  // namespace kerastok
