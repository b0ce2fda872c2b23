// Runs tables.Automaton over the bytes of a text.
#pragma once

#include <optional>

#include "../runtime/reader.h"
#include "text.h"

namespace kerastok {

class Automaton {
 public:
  // A state in `Workspace::states` has this bit where a stretch begins. A marker is a stretch.
  static constexpr u8 kBegins = 0x80;

  explicit Automaton(Reader in)
      : classes_(in["classes"], 0, 127), backward_(256 * 256), forward_(256 * 256) {
    auto marks = in.numbers("marks", 0, 3);
    require(!marks.empty() && marks.size() <= kAtMarker);
    auto forward = in.numbers("forward", 0, marks.size() - 1);
    size_t backward_count = forward.size() / marks.size();
    require(backward_count && backward_count <= kAtMarker);
    auto backward = in.numbers("backward", 0, backward_count - 1);
    size_t class_count = backward.size() / backward_count;
    require(size_t(classes_.largest()) < class_count && class_count <= 128);

    for (u32 c = 0; c < 128; ++c) ascii_classes_.values[c] = classes_[c];
    // Going backward, the top bit says "inside a character", where both machines stand still.
    for (size_t state = 0; state < 256; ++state) {
      size_t plain = state & 0x7F;
      size_t back = plain < backward_count ? plain : 0, fore = plain < marks.size() ? plain : 0;
      for (size_t c = 0; c < 256; ++c) {
        backward_[c * 256 + state] = is_marker(c)      ? kAtMarker
                                     : c < class_count ? backward[back * class_count + c]
                                                       : back | 0x80;
        size_t next = c < backward_count ? forward[fore * backward_count + c] : fore;
        bool begins = c < backward_count && (marks[next] & 1 || plain == kAtMarker);
        forward_[c * 256 + state] = c == kAtMarker ? kAtMarker | kBegins : next | begins * kBegins;
      }
      selected_[state] = plain < marks.size() && marks[plain] & 2;
      selects_ |= selected_[state];
    }
    small_backward_ = shrink(backward_, class_count, backward_count, kTextEnd);
    small_forward_ = shrink(forward_, backward_count, marks.size(), kAtMarker);
  }

  bool selects() const { return selects_; }
  bool selected(u8 state) const { return selected_[state]; }

  // Fills `work.states`.
  void mark(Workspace& work) const {
    const Buffer<u8>& text = work.text.bytes;
    simd::translate(ascii_classes_, text, work.states);
    u8* classes = work.states.data();
    simd::find(text, utf8::kFirstLead, [this, classes, bytes = text.data()](u32 at) {
      if (!is_marker(bytes[at])) classes[at] = classes_.of(bytes + at);
    });
    size_t size = text.size();
    u8* ahead = work.symbols.resize(size);
    if (!small_backward_ || !simd::scan<-1>(*small_backward_, classes, ahead, size))
      scan<-1>(backward_.data(), classes + size - 1, ahead + size - 1, size);
    if (!small_forward_ || !simd::scan<1>(*small_forward_, ahead, classes, size))
      scan<1>(forward_.data(), ahead, classes, size);
  }

  // Calls `visit(from, to, selected)` for each stretch of text.
  template <class Visit>
  void for_each_stretch(Workspace& work, Visit visit) const {
    mark(work);
    u32 from = 0;
    simd::find(work.states, kBegins, [&](u32 to) {
      if (!is_marker(work.text.bytes[from])) visit(from, to, selected(work.states[from]));
      from = to;
    });
  }

 private:
  static constexpr u8 kAtMarker = 0x7F;

  // The same machine with no unused symbols or states, if that is small. kAtMarker is its last
  // state.
  static std::optional<simd::SmallMachine> shrink(const std::vector<u8>& table, size_t symbols,
                                                  size_t states, u8 marker) {
    if ((symbols + 2) * (states + 1) > 256) return {};
    simd::SmallMachine small{};
    for (size_t symbol = 0; symbol < 256; ++symbol) {
      bool marks = marker == kAtMarker ? symbol == marker : is_marker(symbol);
      small.rows[symbol] = (marks ? 1 : symbol < symbols ? symbol + 2 : 0) * (states + 1);
      for (size_t state = 0; state <= states; ++state) {
        size_t cell = small.rows[symbol] + state;
        small.output[cell] = table[symbol * 256 + (state < states ? state : kAtMarker)];
        small.next[cell] = std::min<size_t>(small.output[cell] & 0x7F, states);
      }
    }
    return small;
  }

  // Each step waits for the one before, so several lanes run at once, each from a guessed state.
  // Then each lane is redone from its true state until that meets what was written, which is soon.
  template <int kDirection>
  static void scan(const u8* table, const u8* in, u8* out, ptrdiff_t size) {
    constexpr int kLanes = 4;
    const ptrdiff_t lane_size = size / kLanes, stride = lane_size * kDirection;
    size_t states[kLanes] = {};
    for (ptrdiff_t i = 0; i != stride; i += kDirection)
      for (int lane = 0; lane < kLanes; ++lane) {
        states[lane] = table[size_t{in[i + lane * stride]} * 256 + states[lane]];
        out[i + lane * stride] = states[lane];
      }
    for (int lane = 1; lane <= kLanes; ++lane) {
      size_t state = lane_size ? out[lane * stride - kDirection] : 0;
      ptrdiff_t end = lane < kLanes ? (lane + 1) * stride : size * kDirection;
      for (ptrdiff_t i = lane * stride; i != end; i += kDirection) {
        state = table[size_t{in[i]} * 256 + state];
        if (lane < kLanes && out[i] == state) break;
        out[i] = state;
      }
    }
  }

  CodePointTable classes_;
  simd::AsciiTable ascii_classes_;
  std::vector<u8> backward_, forward_;  // [symbol][state]
  std::optional<simd::SmallMachine> small_backward_, small_forward_;
  bool selected_[256], selects_ = false;
};

}  // namespace kerastok
