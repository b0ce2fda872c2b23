// One thread's run of the pipeline over a chunk of texts.
#pragma once

#include "../api.h"
#include "../models/word_batch.h"
#include "pipeline.h"

namespace kerastok {

// The tokens of all the chunks that a worker took in one call.
struct Output {
  Buffer<i32> ids, starts, ends, words;
  Buffer<u32> row_ends;

  void clear() {
    for (Buffer<i32>* column : {&ids, &starts, &ends, &words}) column->clear();
    row_ends.clear();
  }
};

// How much of a text has been read: in bytes or characters, and in words.
struct Extent {
  i32 length = 0, words = 0;
};

class Worker {
 public:
  Worker(const Pipeline& pipeline, WordCache& cache)
      : pipeline_(pipeline), batch_(*pipeline.model, cache) {}

  Output output;

  // Makes room for the tokens of about `bytes` of text at once. A large buffer that grows is moved
  // by the system, and the other threads wait for that.
  void begin_call(size_t bytes, bool offsets) {
    batch_.begin_call();
    const size_t tokens = std::min<size_t>(bytes / 2, 1 << 28);
    if (offsets) reserve<true>(tokens);
    else reserve<false>(tokens);
  }

  // Gives the extent of the last text, by which the offsets of its next part must be moved.
  Extent run(const KerastokText* texts, size_t count, int unit, bool resumes) {
    work_.tracks_spans = unit != KERASTOK_NO_OFFSETS || pipeline_.needs_spans;
    work_.resumes = resumes;
    work_.tokens.clear();
    bool repaired = take_in(texts, count);
    if (work_.tracks_spans) number_characters();
    if (unit == KERASTOK_BYTE_OFFSETS && repaired) place_characters(texts, count);
    for (const auto& step : pipeline_.steps) step->run(work_);
    pipeline_.last_split.mark(work_);
    if (const auto& cuts = pipeline_.model->cuts()) cuts->mark(work_);
    row_ = {work_.tokens.data(), unit == KERASTOK_BYTE_OFFSETS ? places_.data() : nullptr,
            output.ids.size()};
    if (resumes && !pipeline_.seams_begin_words && !is_marker(work_.text.bytes[1])) --row_.word;
    work_.find_stretches(false, [&](simd::Stretches& words) {
      batch_.take(work_.text.bytes.data(), words);
      if (unit == KERASTOK_NO_OFFSETS) emit<false>(words);
      else emit<true>(words);
      batch_.finish(work_.marks.data());
    });
    return last_text_;
  }

  // Also gives back the memory that a huge call took.
  void end_call() {
    constexpr size_t kKept = 1 << 22;
    batch_.end_call();
    output.clear();
    if (std::max(work_.text.bytes.capacity(), work_.edited.bytes.capacity()) > kKept / 4)
      work_ = {}, places_ = {}, batch_.free_scratch();
    if (std::max(output.ids.capacity(), output.row_ends.capacity()) > kKept) output = {};
  }

 private:
  struct Row {
    const FinishedToken* next_token;
    const i32* places;  // null for offsets in characters
    size_t first_id;
    i32 word = -1;
  };

  // Copies the texts into one buffer. True if one was ill-formed. They are checked in one pass,
  // with zeros between them, which then become markers.
  bool take_in(const KerastokText* texts, size_t count) {
    Buffer<u8>& bytes = work_.text.bytes;
    const KerastokText* last = texts + count;
    *bytes.resize(1) = 0;
    // The hint says not to keep the input in the processor's cache, where it would push words out.
    for (auto* text = texts; text != last; ++text)
      for (i64 at = 0; at < std::min<i64>(text->size, 1 << 15); at += 64)
        __builtin_prefetch(text->data + at, 0, 0);
    for (auto* text = texts; text != last; ++text)
      bytes.append(text->data, text->size), bytes.push(0);
    const bool well_formed = simd::well_formed(bytes.data(), bytes.size());
    u8* end = bytes.data();
    *end = kTextEnd;
    if (well_formed) {
      for (auto* text = texts; text != last; ++text) *(end += text->size + 1) = kTextEnd;
      return false;
    }
    bytes.resize(1);
    for (auto* text = texts; text != last; ++text) {
      if (simd::well_formed(text->data, text->size)) bytes.append(text->data, text->size);
      else utf8::append_repaired(bytes, text->data, text->size);
      bytes.push(kTextEnd);
    }
    return true;
  }

  // Gives each byte its character's span. `places_` gets, for each text, the byte at which each
  // character starts, and the text's size.
  void number_characters() {
    const Buffer<u8>& bytes = work_.text.bytes;
    Span* spans = work_.text.spans.resize(bytes.size());
    i32* places = places_.resize(bytes.size());
    spans[0] = {};
    size_t start = 1;
    static constexpr ByteTable kTextEnds = flagging({kTextEnd});
    work_.for_each_flagged(kTextEnds, [&](size_t end) {
      if (!end) return;
      i32 count = 0;
      for (size_t at = start; at < end; ++at) {
        places[count] = at - start;
        count += !utf8::continues(bytes[at]);
        spans[at] = {count - 1, count};
      }
      places[count] = end - start;
      spans[end] = {count, count};
      places += count + 1;
      start = end + 1;
    });
  }

  // U+FFFD is not as long as the bytes that it stands for, so this measures the input itself.
  void place_characters(const KerastokText* texts, size_t count) {
    places_.clear();
    for (const KerastokText* text = texts; text != texts + count; ++text) {
      for (i64 at = 0; at < text->size; at += utf8::next(text->data + at, text->size - at).size)
        places_.push(at);
      places_.push(text->size);
    }
  }

  template <bool kOffsets>
  void emit(const simd::Stretches& words) {
    reserve<kOffsets>(words.ends[words.count - 1] - words.starts[0]);
    const Held* held = batch_.held();
    for (size_t index = 0;; ++index) {
      i32 *first_id = output.ids.end(), *end = first_id;
      const size_t stop = simd::copy_ids(batch_.view(), held + index, end) - held;
      output.ids.set_end(end);
      for (; kOffsets && index < stop; first_id += held[index++].count())
        locate_cached(first_id, words.starts[index], held[index]);
      if ((index = stop) == words.count) return;
      emit_slowly<kOffsets>(index, words.starts[index]);
    }
  }

  template <bool kOffsets>
  void reserve(size_t tokens) {
    size_t size = output.ids.room(tokens) - output.ids.data() + tokens;
    if (kOffsets)
      for (Buffer<i32>* column : {&output.starts, &output.ends, &output.words})
        column->resize(size);
  }

  void locate_cached(const i32* ids, u32 from, Held held) {
    const PackedToken* tokens = batch_.view().tokens(held);
    begin_word(from);
    for (u32 i = 0, to = from; i < held.count(); ++i) {
      if (tokens[i].size()) from = std::exchange(to, to + tokens[i].size());
      locate(ids + i, span_of(from, to));
    }
  }

  template <bool kOffsets>
  void emit_slowly(size_t index, u32 from) {
    if (is_marker(work_.text.bytes[from])) return emit_marker<kOffsets>(from);
    // The cache's tokens are those of a word that begins its piece.
    const Held held = batch_.find(index);
    if (held.has_sure_tokens() || (held.count() && work_.marks[from] & kBySplit)) {
      const PackedToken* tokens = batch_.view().tokens(held);
      for (u32 i = 0; i < held.count(); ++i) output.ids.push(tokens[i].id());
      if (kOffsets) locate_cached(output.ids.end() - held.count(), from, held);
      return;
    }
    const Buffer<WordToken>& tokens = batch_.split(index, work_.marks.data());
    if (kOffsets) begin_word(from);
    for (const WordToken* token = tokens.data(); token != tokens.end(); ++token) {
      output.ids.push(token->id);
      if (kOffsets) locate(output.ids.end() - 1, span_of(from + token->from, from + token->to));
    }
  }

  template <bool kOffsets>
  void emit_marker(u32 at) {
    if (work_.text.bytes[at] == kFinishedToken) {
      FinishedToken token = *row_.next_token++;
      output.ids.push(token.id);
      ++row_.word;
      if (kOffsets)
        locate(output.ids.end() - 1, work_.span(at), token.spaces_before, token.spaces_after);
    } else if (work_.text.bytes[at] == kTextEnd) {
      output.row_ends.push(output.ids.size());
      if (kOffsets) {
        const i32 characters = work_.span(at).end;
        last_text_ = {row_.places ? row_.places[characters] : characters, row_.word + 1};
        if (row_.places) row_.places += characters + 1;
      }
      row_.first_id = output.ids.size();
      row_.word = -1;
    }
  }

  void begin_word(u32 from) { row_.word += bool(work_.marks[from] & kBySplit); }

  Span span_of(u32 from, u32 to) const {
    return {work_.text.spans[from].start, work_.text.spans[to - 1].end};
  }

  // Writes the offsets and the word of the token at `id`.
  void locate(const i32* id, Span span, i32 spaces_before = 0, i32 spaces_after = 0) {
    size_t index = id - output.ids.data();
    if (pipeline_.trim)
      span = (*pipeline_.trim)(span, {*id, spaces_before, spaces_after}, index == row_.first_id);
    if (row_.places) span = {row_.places[span.start], row_.places[span.end]};
    output.starts[index] = span.start;
    output.ends[index] = span.end;
    output.words[index] = row_.word;
  }

  const Pipeline& pipeline_;
  WordBatch batch_;
  Workspace work_;
  Buffer<i32> places_;
  Row row_{};
  Extent last_text_;
};

}  // namespace kerastok
