// The passes that look at every byte, written once for vectors of any width. Each back end includes
// this file in its own namespace, with KERASTOK_VECTOR naming its instructions. simd.h says what
// the passes do. All but `well_formed` read and write whole blocks, and so into a Buffer's slack.

constexpr size_t kWidth = sizeof(Bytes);

KERASTOK_VECTOR Bytes read(const void* at) {
  Bytes bytes;
  return std::memcpy(&bytes, at, kWidth), bytes;
}
KERASTOK_VECTOR void write(void* at, Bytes bytes) { std::memcpy(at, &bytes, kWidth); }

// Checks each byte against the three before it: it must continue a character exactly if one of them
// began a character that long, and must not make it overlong, a surrogate or too high.
KERASTOK_VECTOR bool has_fault(const u8* at) {
  Bytes byte = read(at), before = read(at - 1), third = read(at - 3);
  if (!top_bits(byte | third)) return false;
  auto must_continue = (before >= 0xC0) | (read(at - 2) >= 0xE0) | (third >= 0xF0);
  auto misplaced = must_continue ^ ((byte & 0xC0) == 0x80);
  auto never_used = ((byte & 0xFE) == 0xC0) | (byte > 0xF4);
  auto overlong = ((before == 0xE0) & (byte < 0xA0)) | ((before == 0xF0) & (byte < 0x90));
  auto no_scalar = ((before == 0xED) & (byte > 0x9F)) | ((before == 0xF4) & (byte > 0x8F));
  return top_bits(Bytes(misplaced | never_used | overlong | no_scalar));
}

// The first and the last vector are checked in a copy, between zeros.
KERASTOK_VECTOR bool well_formed(const u8* text, size_t size) {
  u8 first[3 + kWidth] = {}, last[3 + kWidth] = {};
  std::copy_n(text, std::min(size, kWidth), first + 3);
  if (has_fault(first + 3)) return false;
  if (size < kWidth) return true;
  size_t at = kWidth;
  for (; at + kWidth <= size; at += kWidth)
    if (has_fault(text + at)) return false;
  std::copy(text + at - 3, text + size, last);
  return !has_fault(last + 3);
}

// The bits of a block that lie before the end, which is `left` bytes on.
KERASTOK_VECTOR u64 within(size_t left) { return left < kBlock ? (u64{1} << left) - 1 : ~u64{0}; }

KERASTOK_VECTOR u32* translate(const ByteTable& shared, const u8* in, u8* out, size_t from,
                               size_t to, u32* found) {
  const ByteTable table = shared;  // no store can reach this copy, so it stays in registers
  for (size_t block = from; block < to; block += kBlock) {
    u64 flagged = 0;
    for (size_t i = 0; i < kBlock; i += kWidth) {
      Bytes values = look_up(table.data(), read(in + block + i));
      write(out + block + i, values);
      flagged |= top_bits(Bytes(values == kFlagged)) << i;
    }
    if (flagged) found = write_positions(flagged & within(to - block), block, found);
  }
  return found;
}

// With a bit for each byte, a wanted stretch starts where one begins on a wanted byte, and ends
// where one begins after a wanted byte:
//
//   text     h i _ y o u !
//   begins   1 0 1 1 0 0 1 1
//   wanted   1 1 0 1 1 1 1      starts 0, 3, 6; ends 2, 6, 7
KERASTOK_VECTOR void find_stretches(const u8* text, const u8* marks, bool selected, size_t from,
                                    size_t to, Stretches& found) {
  u32 *starts = found.starts + found.open, *ends = found.ends;
  u64 open = found.open;
  for (size_t block = from; block < to; block += kBlock) {
    u64 begins = 0, wanted = 0;
    for (size_t i = 0; i < kBlock; i += kWidth) {
      Bytes mark = read(marks + block + i);
      auto chosen = (mark & kSelected) == u8(selected * kSelected);
      begins |= top_bits(mark) << i;
      wanted |= top_bits(Bytes(chosen & (read(text + block + i) != kPieceBreak))) << i;
    }
    wanted &= ~u64{!block};  // the marker that opens the buffer
    const u64 after_wanted = wanted << 1 | open;
    begins |=
        wanted ^ after_wanted;  // so that starts and ends take turns, even with damaged tables
    begins &= within(to - block);
    starts = write_positions(begins & wanted, block, starts);
    ends = write_positions(begins & after_wanted, block, ends);
    open = wanted >> 63;
  }
  found.count = ends - found.ends;
  found.open = open;
}

// The class of the character that the byte at `at` is in.
KERASTOK_VECTOR Bytes whole_classes(const u8* at) {
  Bytes classes = read(at - 3);
  for (int back = 2; back >= 0; --back) {
    Bytes nearer = read(at - back);
    classes = nearer == kInside ? classes : nearer;
  }
  return classes;
}

KERASTOK_VECTOR void mark_pairs(const PairRule& shared, const u8* classes, u8* marks, size_t size) {
  const PairRule rule = shared;
  constexpr u8 kBitOfClass[16] = {1, 2, 4, 8, 16, 32, 64, 128};
  for (size_t at = 0; at < size; at += kWidth) {
    Bytes own = read(classes + at), before = whole_classes(classes + at - 1) & 7;
    auto inside = own == kInside;
    own = inside ? before : own & 7;
    auto cut = (look_up_16(rule.cuts_after, before) & look_up_16(kBitOfClass, own)) != 0;
    write(marks + at, look_up_16(rule.marks, own) | (Bytes(cut & ~inside) & kBeginsPiece));
  }
}

KERASTOK_VECTOR void mark_cuts(const CutRule& shared, const u8* classes, u8* marks, size_t size) {
  const CutRule rule = shared;
  for (size_t at = 0; at < size; at += kWidth) {
    Bytes own = read(classes + at), before = whole_classes(classes + at - 1);
    Bytes may_follow = look_up(rule.groups_after.data(), before) & look_up(rule.group.data(), own);
    Bytes may_precede =
        look_up(rule.groups_before.data(), own) & look_up(rule.group.data(), before);
    Bytes joined = may_follow == 0 ? 0 : may_precede;
    Bytes cut = (joined == 0 ? kBegins : Bytes{}) & ~Bytes(own == kInside);
    write(marks + at, read(marks + at) | cut);
  }
}

// Turns the square of items in each group about its diagonal. Zipping each row with the one half
// way further down moves one bit of an item's row number into its column number; the rounds move
// all.
template <int kRows>
[[gnu::always_inline]] KERASTOK_VECTOR void transpose(Bytes (&rows)[kRows]) {
#pragma GCC unroll 4
  for (int bit = 1; bit < kRows; bit *= 2) {
    Bytes zipped[kRows];
    for (int i = 0; i < kRows / 2; ++i) {
      zipped[2 * i] = zip<16 / kRows, 0>(rows[i], rows[i + kRows / 2]);
      zipped[2 * i + 1] = zip<16 / kRows, 1>(rows[i], rows[i + kRows / 2]);
    }
    for (int i = 0; i < kRows; ++i) rows[i] = zipped[i];
  }
}

// Lays kWidth lanes of `length` bytes side by side, so that vector `i` has byte `i` of each. With
// two lanes, abcdefgh becomes ae bf cg dh.
KERASTOK_VECTOR void into_lanes(const u8* in, u8* out, size_t length) {
  for (size_t at = 0; at < length; at += 16) {
    Bytes rows[16];
    for (size_t i = 0; i < 16; ++i)
      rows[i] = read_groups([=](size_t group) { return in + (16 * group + i) * length + at; });
    transpose(rows);
    for (size_t i = 0; i < 16; ++i) write(out + (at + i) * kWidth, rows[i]);
  }
}

KERASTOK_VECTOR void out_of_lanes(const u8* in, u8* out, size_t length) {
  for (size_t at = 0; at < length; at += 16) {
    Bytes rows[16];
    for (size_t i = 0; i < 16; ++i) rows[i] = read(in + (at + i) * kWidth);
    transpose(rows);
    for (size_t i = 0; i < 16; ++i) write_groups(out + i * length + at, 16 * length, rows[i]);
  }
}

// The cell of each lane's symbol and state, looked for on each page of 256 cells in turn.
KERASTOK_VECTOR Bytes next_cells(const SmallMachine& machine, Bytes symbols, Bytes states) {
  using Pairs = uint16_t __attribute__((vector_size(kWidth)));
  const u8 rows = 256 >> machine.state_bits;
  Bytes at = Bytes(Pairs(symbols & u8(rows - 1)) << machine.state_bits) | (states & kSmallState);
  Bytes cells = look_up(machine.cells, at);
  for (int page = 1; page < machine.pages; ++page)
    cells = symbols >= u8(page * rows) ? look_up(machine.cells + 256 * page, at) : cells;
  return cells;
}

// Runs a machine along all lanes at once. A lane's first state is the last one of the lane before,
// which is not known yet. So the first round guesses, and each later one starts from the last
// round's results and stops where it agrees with them. That is soon: a state seldom depends on more
// than a few characters. At worst, each round settles one more lane.
template <int kDirection>
KERASTOK_VECTOR void run_lanes(const SmallMachine& shared, const u8* in, u8* out, size_t length) {
  const SmallMachine machine = shared;
  constexpr u8 kIfInside =
      kDirection < 0 ? kInside : 0;  // the forward machine reads these as symbols
  constexpr ptrdiff_t kStep = kDirection * ptrdiff_t{kWidth};
  const ptrdiff_t first = kDirection > 0 ? 0 : (length - 1) * kWidth, end = first + length * kStep;
  u8 last_states[kWidth + 2] = {};
  for (bool guessing = true;; guessing = false) {
    Bytes states = read(last_states + 1 - kDirection);
    for (ptrdiff_t at = first; at != end; at += kStep) {
      Bytes symbols = read(in + at);
      states = symbols >= kInside ? (states & u8(~kBeginsPiece)) | kIfInside
                                  : next_cells(machine, symbols, states);
      if (!guessing && !top_bits(Bytes(states != read(out + at)))) return;
      write(out + at, states);
    }
    write(last_states + 1, states);
  }
}

// The two buffers take turns as input and output, and `classes` ends up with the marks.
KERASTOK_VECTOR void mark_in_lanes(const SmallMachine& backward, const SmallMachine& forward,
                                   u8* classes, u8* spare, size_t size) {
  const size_t length = (size + 16 * kWidth - 1) / (16 * kWidth) * 16;
  std::fill(classes + size, classes + length * kWidth, classes[0]);  // with markers
  into_lanes(classes, spare, length);
  run_lanes<-1>(backward, spare, classes, length);
  run_lanes<1>(forward, classes, spare, length);
  out_of_lanes(spare, classes, length);
}

using Quads = u32 __attribute__((vector_size(kWidth)));
constexpr size_t kQuads = kWidth / 4;

// Reads 16 bytes at each of kQuads offsets, and gives their first four bytes in `quads[0]`, and so
// on.
[[gnu::always_inline]] KERASTOK_VECTOR void read_quads(const u8* base, const u32* offsets,
                                                       Bytes (&quads)[4]) {
  for (size_t i = 0; i < 4; ++i)
    quads[i] = read_groups([=](size_t group) { return base + offsets[4 * group + i]; });
  transpose(quads);
}

// Makes the keys of kQuads words as WordKey::of_short does, and finds the entries that they hash
// to. Longer words all get a key of 0xFF only, which no entry has.
[[gnu::always_inline]] KERASTOK_VECTOR void find_homes(WordBlocks table, const u8* text,
                                                       const u32* starts, const u32* ends,
                                                       Bytes (&keys)[4], u32* homes) {
  Quads sizes = Quads(read(ends)) - Quads(read(starts)), hashes{};
  Bytes size_in_each_byte = Bytes((sizes <= 16 ? sizes : 0) * 0x01010101);
  Bytes quads[4];
  read_quads(text, starts, quads);
  for (u32 i = 0; i < 4; ++i) {
    Bytes byte_numbers = Bytes(Quads{} + 0x03020100 + i * 0x04040404);
    keys[i] = byte_numbers >= size_in_each_byte ? 0xFF : quads[i];
    Quads quad = Quads(keys[i]);
    hashes += (quad ^ quad >> kKeyFold) * kKeyFactors[i];
  }
  write(homes, Bytes((hashes >> table.shift) * u32{kWordBlock}));
}

// Another thread may be writing an entry. It sets the Held last, and this reads it first, so a Held
// that counts comes with its whole key. The wide back ends are x86's, which keeps loads in order.
KERASTOK_VECTOR Quads look_at_homes(WordBlocks table, const Bytes (&keys)[4], const u32* homes) {
  if constexpr (kWidth == 16) {
    u32 held[kQuads], quads[4][kQuads];
    std::memcpy(quads, keys, sizeof quads);
    for (size_t i = 0; i < kQuads; ++i) {
      WordKey key{quads[0][i] | u64{quads[1][i]} << 32, quads[2][i] | u64{quads[3][i]} << 32};
      held[i] = reinterpret_cast<const WordEntry*>(table.bytes + homes[i])->look(key).bits;
    }
    return Quads(read(held));
  }
  Bytes values[4], found[4], differences{};
  read_quads(table.bytes, homes, values);
  std::atomic_signal_fence(std::memory_order_acquire);
  read_quads(table.bytes + 16, homes, found);
  for (int i = 0; i < 4; ++i) differences |= found[i] ^ keys[i];
  return Quads(differences) == 0 ? Quads(values[3]) : 0;
}

// Asks for the homes of later words while it looks at those of earlier ones, so that the memory and
// the processor work at the same time.
KERASTOK_VECTOR size_t look_up_words(WordBlocks table, const u8* text, const Stretches& words,
                                     Held* held, u32* missed) {
  constexpr size_t kAhead = 128, kRing = 2 * kAhead;  // words
  Bytes keys[kRing / kQuads][4];
  alignas(64) u32 homes[kRing];
  u32* last_missed = missed;
  const size_t count = words.count;
  for (size_t next = 0; next < count + kAhead; next += kQuads) {
    if (size_t ring = next % kRing; next < count)
      find_homes(table, text, words.starts + next, words.ends + next, keys[ring / kQuads],
                 homes + ring);
    if (size_t at = next - 2 * kQuads; at < count)
      for (size_t i = 0; i < kQuads; ++i) __builtin_prefetch(table.bytes + homes[at % kRing + i]);
    if (size_t at = next - kAhead, ring = at % kRing; at < count) {
      Quads found = look_at_homes(table, keys[ring / kQuads], homes + ring);
      write(held + at, Bytes(found));
      u64 absent = top_bits(Bytes(found == 0)) & 0x1111111111111111 & within(4 * (count - at));
      last_missed = write_positions(absent, 4 * at, last_missed);
    }
  }
  for (u32* at = missed; at != last_missed; ++at) *at /= 4;  // from bytes to words
  return last_missed - missed;
}

// Writes whole blocks of eight ids, so that most words take no branch. The next word overwrites the
// ids that were too many.
KERASTOK_VECTOR void copy_block(const PackedToken* tokens, i32* out) {
  using Ids = i32 __attribute__((vector_size(kWidth < kWordBlock ? kWidth : kWordBlock)));
  for (size_t at = 0; at < 8; at += sizeof(Ids) / 4) {
    Ids ids;
    std::memcpy(&ids, tokens + at, sizeof ids);
    ids >>= 8;
    std::memcpy(out + at, &ids, sizeof ids);
  }
}

KERASTOK_VECTOR const Held* copy_ids(WordBlocks table, const Held* held, i32*& end) {
  i32* out = end;
  for (;; ++held) {
    const Held word = *held;
    const size_t count = u8(word.bits);
    const PackedToken* tokens = table.tokens(word);
    if (__builtin_expect(count - 1 < 8, 1)) copy_block(tokens, out);
    else if (!word.has_sure_tokens()) return end = out, held;
    else
      for (size_t at = 0; at < count; at += 8) copy_block(tokens + at, out + at);
    out += count;
  }
}
