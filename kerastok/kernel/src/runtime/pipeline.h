// A tokenizer's tables, ready to run. Nothing here changes, so all threads share it.
#pragma once

#include <memory>

#include "../models/byte_pairs.h"
#include "../models/unigram.h"
#include "../models/wordpiece.h"
#include "../steps/added_tokens.h"
#include "../steps/character_maps.h"
#include "../steps/piece_steps.h"
#include "../steps/rewrite.h"

namespace kerastok {

// tables.Trim.
class Trim {
 public:
  Trim(Reader in, size_t id_count)
      : lefts_(in.numbers("lefts", 0, kMaxId)),
        rights_(in.numbers("rights", 0, kMaxId)),
        keeps_prefix_(in.flag("keeps_prefix")) {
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
  std::vector<std::unique_ptr<Step>> steps;
  Automaton last_split;  // its stretches go straight to the model
  std::unique_ptr<const Model> model;
  std::optional<Trim> trim;
  std::vector<i32> before, after;
  bool needs_spans;
  bool has_seams;  // a text may be divided between a lower-case ASCII letter and a space
  bool seams_keep_offsets;
  bool seams_begin_words;

  explicit Pipeline(Reader in) : last_split(in["last_split"]) {
    i32 id_count = in.number("id_count", 0, kMaxId);
    for (Reader step : in.records("steps")) steps.push_back(read_step(step, id_count));
    for (size_t at = 0; at + 2 < steps.size(); ++at) join_normal_form(at);
    model = read_model(in["model"], id_count);
    if (in.has("trim")) trim.emplace(in["trim"], id_count);
    before = in.numbers("before", 0, id_count - 1);
    after = in.numbers("after", 0, id_count - 1);
    needs_spans = in.flag("needs_spans");
    has_seams = in.flag("has_seams");
    seams_keep_offsets = in.flag("seams_keep_offsets");
    seams_begin_words = in.flag("seams_begin_words");
  }

 private:
  void join_normal_form(size_t at) {
    auto* decompose = dynamic_cast<MapCharacters*>(steps[at].get());
    auto* reorder = dynamic_cast<ReorderMarks*>(steps[at + 1].get());
    auto* compose = dynamic_cast<Compose*>(steps[at + 2].get());
    if (decompose && reorder && compose) decompose->expect(*reorder, *compose);
  }

  static std::unique_ptr<Step> read_step(Reader in, i32 id_count) {
    if (in.is("MatchTokens")) return std::make_unique<MatchTokens>(in, id_count);
    if (in.is("MapCharacters")) return std::make_unique<MapCharacters>(in);
    if (in.is("ReorderMarks")) return std::make_unique<ReorderMarks>(in);
    if (in.is("Compose")) return std::make_unique<Compose>(in);
    if (in.is("ReplaceMatches")) return std::make_unique<ReplaceMatches>(in);
    if (in.is("PrependText")) return std::make_unique<PrependText>(in);
    if (in.is("Rewrite")) return std::make_unique<Rewrite>(in);
    if (in.is("SpellBytes")) return std::make_unique<SpellBytes>(in);
    if (in.is("TileSpans")) return std::make_unique<TileSpans>();
    require(in.is("SplitPieces"));
    return std::make_unique<SplitPieces>(in);
  }

  static std::unique_ptr<const Model> read_model(Reader in, i32 id_count) {
    if (in.is("WordPieceTables")) return std::make_unique<WordPiece>(in, id_count);
    if (in.is("BytePairTables")) return std::make_unique<BytePairs>(in, id_count);
    require(in.is("UnigramTables"));
    return std::make_unique<Unigram>(in, id_count);
  }
};

}  // namespace kerastok
