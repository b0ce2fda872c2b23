// The text that the steps work on: many texts and pieces in one buffer, so that each step is one
// long pass however short they are. Bytes that UTF-8 never uses mark the places between them.
#pragma once

#include "../runtime/buffer.h"
#include "utf8.h"

namespace kerastok {

constexpr u8 kFlagged = 0xFC;  // in a translated copy: this ASCII byte needs a closer look
constexpr u8 kTextEnd = 0xFD;  // also stands first in the buffer
constexpr u8 kFinishedToken = 0xFE;
constexpr u8 kPieceBreak = 0xFF;

inline bool is_marker(u8 byte) { return byte >= kTextEnd; }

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
  Buffer<u8> symbols, states;
  bool tracks_spans = false;
  bool resumes = false;  // the first piece began in an earlier part of a long text

  Span span(size_t at) const { return tracks_spans ? text.spans[at] : Span{}; }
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

struct Step {
  virtual ~Step() = default;
  virtual void run(Workspace& work) const = 0;
};

}  // namespace kerastok
