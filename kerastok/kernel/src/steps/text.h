// The text that the steps work on: many texts and pieces in one buffer, so that each step is one
// long pass however short they are. Markers stand between them. With $ for kTextEnd, # for
// kFinishedToken and | for kPieceBreak, the texts "a b</s>" and "c" may become $a|b#$c$.
#pragma once

#include <memory>

#include "../runtime/reader.h"
#include "utf8.h"

namespace kerastok {

constexpr ByteTable flagging(std::initializer_list<u8> bytes) {
  ByteTable table{};
  for (u8 byte : bytes) table[byte] = kFlagged;
  return table;
}

// In characters of the original text.
struct Span {
  i32 start, end;
};

struct FinishedToken {
  i32 id;
  i32 spaces_before, spaces_after;
};

struct Text {
  Buffer<u8> bytes;
  Buffer<Span> spans;  // one for each byte, if they are tracked
};

struct Workspace {
  Text text, edited;
  std::vector<FinishedToken> tokens, earlier_tokens;  // one for each kFinishedToken
  Buffer<u8> marks, spare;                            // one for each byte; any step may use them
  std::unique_ptr<simd::Stretches> stretches{new simd::Stretches};
  bool tracks_spans = false;
  bool resumes = false;  // the first piece began in an earlier part of a long text

  Span span(size_t at) const { return tracks_spans ? text.spans[at] : Span{}; }

  template <class Visit>
  void find_stretches(bool selected, Visit visit) {
    simd::find_stretches(text.bytes, marks, selected, *stretches, visit);
  }

  // Calls `visit(position)` for each byte of the text that the table flags.
  template <class Visit>
  void for_each_flagged(const ByteTable& table, Visit visit) {
    simd::translate(table, text.bytes, spare, visit);
  }
};

// Rewrites the text from left to right. What is not replaced is copied from `source`.
class Editor {
 public:
  Editor(Workspace& work, const Buffer<u8>& source)
      : work_(work), out_(work.edited), source_(source.data()) {
    out_.bytes.clear();
    out_.spans.clear();
  }
  explicit Editor(Workspace& work) : Editor(work, work.text.bytes) {}

  size_t position() const { return done_; }

  void remove(size_t from, size_t to) {
    out_.bytes.append_padded(source_ + done_, from - done_);
    if (work_.tracks_spans) out_.spans.append_padded(&work_.text.spans[done_], from - done_);
    done_ = to;
  }
  // The same as `remove` and `insert`, but quicker.
  void replace(size_t from, size_t to, const u8* bytes, size_t size, size_t takes_span_of) {
    if (work_.tracks_spans) return remove(from, to), insert(bytes, size, work_.span(takes_span_of));
    const size_t kept = from - done_;
    const u8* source = source_ + std::exchange(done_, to);
    u8* out = out_.bytes.room(kept + size);
    out_.bytes.set_end(out + kept + size);
    Buffer<u8>::copy_padded(bytes, size, Buffer<u8>::copy_padded(source, kept, out));
  }
  // `bytes` must be in a Buffer.
  void insert(const u8* bytes, size_t size, Span span) {
    out_.bytes.append_padded(bytes, size);
    cover(span);
  }
  void insert_marker(u8 marker, Span span = {}) {
    out_.bytes.push(marker);
    cover(span);
  }
  void insert_character(u32 code_point, Span span) {
    utf8::append(out_.bytes, code_point);
    cover(span);
  }
  // False if nothing was edited, and the text is as it was.
  bool finish() {
    if (!done_) return false;
    remove(work_.text.bytes.size(), 0);
    std::swap(work_.text, out_);
    return true;
  }

 private:
  void cover(Span span) {
    if (!work_.tracks_spans) return;
    size_t count = out_.bytes.size() - out_.spans.size();
    out_.spans.set_end(std::fill_n(out_.spans.room(count), count, span));
  }

  Workspace& work_;
  Text& out_;
  const u8* source_;
  size_t done_ = 0;
};

// A byte for each code point, for tables that the kernel makes itself. All from kLast on share one.
struct SmallCodePointTable : std::vector<u8> {
  static constexpr u32 kLast = 0x10000;

  explicit SmallCodePointTable(u8 value) : vector(kLast + 1, value) {}
  static u32 index_of(const u8* character) { return std::min(utf8::decode_any(character), kLast); }
  u8 of(const u8* character) const { return (*this)[index_of(character)]; }
};

// Calls `visit(at, value)` for the characters whose first byte is flagged and whose value is not 0.
// Sifting them first takes no branch that depends on the text. `work.spare` gets the translated
// text, with each flagged byte as it was.
template <class Table, class Visit>
void for_each_nonzero(Workspace& work, const ByteTable& first_bytes, const Table& table,
                      Visit visit) {
  const u8* text = work.text.bytes.data();
  u8* copy = work.spare.resize(work.text.bytes.size());
  auto sift = [&, text, copy](const u32* at, const u32* last) {
    struct {
      u32 at;
      i32 value;
    } found[simd::kBatch], *end = found;
    for (; at != last; ++at) {
      *end = {*at, table.of(text + *at)};
      end += end->value != 0;
      copy[*at] = text[*at];
    }
    for (auto* one = found; one != end; ++one) visit(one->at, one->value);
  };
  simd::translate_batches(first_bytes, work.text.bytes, work.spare, sift);
}

struct Step {
  virtual ~Step() = default;
  virtual void run(Workspace& work) const = 0;
};

}  // namespace kerastok
