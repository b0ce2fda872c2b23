// Runs tables.Automaton, which divides a text into stretches with two machines.
//
// Whether a stretch begins at a character can depend on both of its sides. In "a  b", GPT-2 cuts
// before the second space only because a letter follows. So the backward machine first reads from
// the right, and notes at each character what follows it. The forward machine reads those notes
// from the left, and so never has to look ahead or to back up:
//
//   text       a        _                 _                  b
//   class      letter   space             space              letter
//   backward   letter   space, and more   space, then word   letter
//   forward    begins   begins            begins             goes on
#pragma once

#include <optional>

#include "../runtime/reader.h"
#include "text.h"

namespace kerastok {

class Automaton {
 public:
  explicit Automaton(Reader in) : classes_(in["classes"], 0, kMostStates) {
    auto marks = in.numbers("marks", 0, 3);
    require(!marks.empty() && marks.size() <= kMostStates);
    auto forward = in.numbers("forward", 0, marks.size() - 1);
    size_t backward_count = forward.size() / marks.size();
    require(backward_count && backward_count <= kMostStates);
    auto backward = in.numbers("backward", 0, backward_count - 1);
    size_t class_count = backward.size() / backward_count;
    require(size_t(classes_.largest()) < class_count && class_count <= kMostStates + 1);

    backward_ = Machine(backward, class_count, backward_count);
    forward_ = Machine(forward, backward_count, marks.size());
    for (size_t state = 0; state < marks.size(); ++state)
      marks_[state] = (marks[state] & 1) * kBeginsPiece | (marks[state] & 2) / 2 * kSelected;
    marks_[marks.size()] = kBeginsPiece;
    for (size_t state = 0; state <= marks.size(); ++state)
      marks_[kInside | state] = marks_[state] & kSelected;

    first_classes_ = by_first_byte([&](u32 c) { return classes_[c]; });
    const u8 inside = std::max<size_t>(kInside, class_count + 1);  // above the marker's class
    std::fill(&first_classes_[0x80], &first_classes_[0xC0], inside);
    std::fill(first_classes_.begin() + kTextEnd, first_classes_.end(), class_count);
    pair_rule_ = as_pair_rule();
    small_backward_ = backward_.as_small({});
    small_forward_ = forward_.as_small(marks_);
  }

  // Fills `work.marks`, in the fastest of three ways that suits the machines and the text.
  void mark(Workspace& work) const {
    const Buffer<u8>& text = work.text.bytes;
    u8* classes = work.marks.resize(text.size());
    simd::translate(first_classes_, text, work.marks, [&, classes, bytes = text.data()](u32 at) {
      classes[at] = classes_.of(bytes + at);
    });
    if (pair_rule_) return simd::mark_pairs(*pair_rule_, work.marks, work.spare);
    if (simd::kBits && small_backward_ && small_forward_ && text.size() >= kLeastForLanes)
      return simd::mark_in_lanes(*small_backward_, *small_forward_, work.marks, work.spare);
    u8* ahead = work.spare.resize(text.size());
    backward_.run<-1>(classes + text.size() - 1, ahead + text.size() - 1, text.size());
    forward_.run<1>(ahead, classes, text.size());
    simd::translate(marks_, work.marks, work.marks, [](u32) {});
  }

  // Calls `visit(from, to)` for the stretches that are `selected`, or for the others, among which
  // are text ends and finished tokens.
  template <class Visit>
  void for_each_stretch(Workspace& work, bool selected, Visit visit) const {
    mark(work);
    work.find_stretches(selected, [&](const simd::Stretches& found) {
      for (size_t i = 0; i < found.count; ++i) visit(found.starts[i], found.ends[i]);
    });
  }

 private:
  static constexpr size_t kMostStates = 127, kLeastForLanes = 256;

  // A machine over bytes. The symbol after the table's last stands for a marker. It leads to the
  // state after the last, which goes on as state 0 does. A symbol with kInside keeps the state, and
  // sets kInside on it; so the backward machine's states are the forward one's symbols.
  class Machine {
   public:
    Machine() = default;
    Machine(const std::vector<i32>& table, size_t symbols, size_t states)
        : symbols_(symbols), states_(states), next_(256 * 256) {
      for (size_t symbol = 0; symbol < 256; ++symbol)
        for (size_t state = 0; state <= states; ++state)
          next_[symbol * 256 + state] = next_[symbol * 256 + (state | kInside)] =
              symbol < symbols    ? table[state % states * symbols + symbol]
              : symbol == symbols ? states
                                  : state | kInside;
    }

    size_t symbols() const { return symbols_; }
    size_t states() const { return states_; }
    u8 next(size_t state, size_t symbol) const { return next_[symbol * 256 + state]; }

    std::optional<simd::SmallMachine> as_small(const ByteTable& marks) const {
      if (std::max(symbols_, states_) > simd::kSmallState) return {};
      simd::SmallMachine small{};
      small.state_bits = states_ < 16 ? 4 : 5;
      small.pages = (symbols_ << small.state_bits) / 256 + 1;
      for (size_t symbol = 0; symbol <= symbols_; ++symbol)
        for (size_t state = 0; state <= states_; ++state) {
          u8 reached = next(state, symbol);
          small.cells[symbol << small.state_bits | state] = reached | marks[reached];
        }
      return small;
    }

    // Each step waits for the one before, so four lanes run at once, each from a guessed state.
    // Then each lane is redone from its true state until that meets what was written.
    template <int kDirection>
    void run(const u8* in, u8* out, ptrdiff_t size) const {
      constexpr int kLanes = 4;
      const u8* table = next_.data();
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

   private:
    size_t symbols_ = 0, states_ = 0;
    std::vector<u8> next_;
  };

  // BERT cuts around punctuation, whatever else is near. Such an automaton needs no states: what
  // follows a class never matters, nor what came before its left neighbour.
  std::optional<simd::PairRule> as_pair_rule() const {
    if (backward_.symbols() >= 8) return {};
    simd::PairRule rule{};
    for (size_t right = 0; right <= backward_.symbols(); ++right) {
      const u8 ahead = backward_.next(0, right);
      for (size_t state = 0; state < backward_.states(); ++state)
        if (backward_.next(state, right) != ahead) return {};
      rule.marks[right] = marks_[forward_.next(0, ahead)] & kSelected;
      for (size_t left = 0; left <= backward_.symbols(); ++left) {
        auto mark_after = [&](size_t state) {
          return marks_[forward_.next(forward_.next(state, backward_.next(0, left)), ahead)];
        };
        for (size_t state = 0; state < forward_.states(); ++state)
          if (mark_after(state) != ((mark_after(0) & kBeginsPiece) | rule.marks[right])) return {};
        if (mark_after(0) & kBegins) rule.cuts_after[left] |= 1 << right;
      }
    }
    return rule;
  }

  CodePointTable classes_;
  ByteTable first_classes_, marks_{};  // the second is by forward state
  Machine backward_, forward_;
  std::optional<simd::PairRule> pair_rule_;
  std::optional<simd::SmallMachine> small_backward_, small_forward_;
};

}  // namespace kerastok
