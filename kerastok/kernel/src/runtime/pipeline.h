// A tokenizer's tables, ready to run. Nothing here changes, so all threads share it.
#pragma once

#include <memory>

#include "../steps/added_tokens.h"
#include "../models/byte_pairs.h"
#include "../steps/character_steps.h"
#include "../steps/piece_steps.h"
#include "../steps/rewrite.h"
#include "../models/unigram.h"
#include "../models/wordpiece.h"

namespace kerastok {

// tables.Trim.
class Trim {
 public:
  Trim(Reader& in, size_t id_count)
      : lefts_(in.numbers(0, kMaxId)), rights_(in.numbers(0, kMaxId)), keeps_prefix_(in.flag()) {
    require(lefts_.size() == id_count && rights_.size() == id_count);
  }

  Span operator()(Span span, FinishedToken token, bool first) const {
    if (token.id < 0) return span;
    i64 left = i64{lefts_[token.id]} + token.spaces_before;
    i64 right = i64{rights_[token.id]} + token.spaces_after;
    if (keeps_prefix_ && left == 1 && (first || span.start == 0)) left = 0;
    span.start = std::min<i64>(span.start + left, span.end);
    if (span.end >= right) span.end = std::max<i64>(span.end - right, span.start);
    return span;
  }

 private:
  std::vector<i32> lefts_, rights_;
  bool keeps_prefix_;
};

struct Pipeline {
  std::vector<std::unique_ptr<const Step>> steps;
  std::optional<Automaton> last_split;  // always set; its stretches go straight to the model
  bool last_split_makes_words;          // if not, it only cuts words where that changes nothing
  std::unique_ptr<const Model> model;
  std::optional<Trim> trim;
  std::vector<i32> before, after;
  bool needs_spans;
  bool has_seams;  // a text may be divided between a lower-case ASCII letter and a space

  explicit Pipeline(Reader& in) {
    i32 id_count = in.number(0, kMaxId);
    for (i32 count = in.number(0, 1024); count; --count) steps.push_back(read_step(in, id_count));
    last_split.emplace(in);
    last_split_makes_words = in.flag();
    model = read_model(in, id_count);
    if (in.flag()) trim.emplace(in, id_count);
    before = in.numbers(0, id_count - 1);
    after = in.numbers(0, id_count - 1);
    needs_spans = in.flag();
    has_seams = in.flag();
  }

 private:
  // The numbers are the places in tables.StepTables and tables.ModelTables.
  static std::unique_ptr<const Step> read_step(Reader& in, i32 id_count) {
    switch (in.number(0, 9)) {
      case 0: return std::make_unique<MatchTokens>(in, id_count);
      case 1: return std::make_unique<MapCharacters>(in);
      case 2: return std::make_unique<ReorderMarks>(in);
      case 3: return std::make_unique<Compose>(in);
      case 4: return std::make_unique<ReplaceMatches>(in);
      case 5: return std::make_unique<PrependText>(in);
      case 6: return std::make_unique<Rewrite>(in);
      case 7: return std::make_unique<SpellBytes>(in);
      case 8: return std::make_unique<TileSpans>();
      default: return std::make_unique<SplitPieces>(in);
    }
  }

  static std::unique_ptr<const Model> read_model(Reader& in, i32 id_count) {
    switch (in.number(0, 2)) {
      case 0: return std::make_unique<WordPiece>(in, id_count);
      case 1: return std::make_unique<BytePairs>(in, id_count);
      default: return std::make_unique<Unigram>(in, id_count);
    }
  }
};

}  // namespace kerastok
