// One thread's run of the pipeline over a chunk of texts.
#pragma once

#include "../api.h"
#include "pipeline.h"
#include "../models/word_batch.h"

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

class Worker {
 public:
  Worker(const Pipeline& pipeline, SharedCache& shared)
      : pipeline_(pipeline), batch_(*pipeline.model, shared) {}

  Output output;

  void run(const KerastokText* texts, size_t count, int unit, bool resumes) {
    work_.tracks_spans = unit != KERASTOK_NO_OFFSETS || pipeline_.needs_spans;
    work_.resumes = resumes;
    work_.tokens.clear();
    bool repaired = take_in(texts, count);
    if (work_.tracks_spans) number_characters();
    if (unit == KERASTOK_BYTE_OFFSETS && repaired) place_characters(texts, count);
    for (const auto& step : pipeline_.steps) step->run(work_);
    pipeline_.last_split->mark(work_);
    row_ = {work_.tokens.data(), unit == KERASTOK_BYTE_OFFSETS ? places_.data() : nullptr,
            output.ids.size()};
    if (unit == KERASTOK_NO_OFFSETS) emit_all<false>();
    else emit_all<true>();
  }

  // Gives back the memory that a huge call took.
  void shrink() {
    constexpr size_t kKept = 1 << 22;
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

  // Copies the texts into one buffer. True if one was ill-formed.
  bool take_in(const KerastokText* texts, size_t count) {
    Buffer<u8>& bytes = work_.text.bytes;
    bytes.clear();
    bytes.push(kTextEnd);
    bool repaired = false;
    for (const KerastokText* text = texts; text != texts + count; ++text) {
      if (simd::well_formed(text->data, text->size)) bytes.append(text->data, text->size);
      else utf8::append_repaired(bytes, text->data, text->size), repaired = true;
      bytes.push(kTextEnd);
    }
    return repaired;
  }

  // Gives each byte its character's span. `places_` gets, for each text, the byte at which each
  // character starts, and the text's size.
  void number_characters() {
    const Buffer<u8>& bytes = work_.text.bytes;
    Span* spans = work_.text.spans.resize(bytes.size());
    i32* places = places_.resize(bytes.size());
    spans[0] = {};
    size_t start = 1;
    simd::find(bytes, kTextEnd, [&](size_t end) {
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
  void emit_all() {
    u32 from = 0;
    simd::find_batches(work_.states, Automaton::kBegins, [&](const u32* first, const u32* last) {
      if (first != last && !from) from = *first++;
      if (first == last) return;
      batch_.take(work_, *pipeline_.last_split, from, first, last);
      reserve<kOffsets>(last[-1] - from);
      emit_batch<kOffsets>();
      from = last[-1];
    });
    emit_marker<kOffsets>(from);
  }

  template <bool kOffsets>
  void emit_batch() {
    const i32* cells = batch_.cells();
    i32* out = output.ids.end();
    for (const WordBatch::Word& word : batch_) {
      if (__builtin_expect(word.held, 1)) {
        out = emit_cached<kOffsets>(out, word.from, cells, word.held);
        continue;
      }
      output.ids.set_end(out);
      emit_slowly<kOffsets>(word.from, word.size);
      out = output.ids.end();
    }
    output.ids.set_end(out);
  }

  template <bool kOffsets>
  void reserve(size_t tokens) {
    size_t size = output.ids.room(tokens) - output.ids.data() + tokens;
    if (kOffsets)
      for (Buffer<i32>* column : {&output.starts, &output.ends, &output.words})
        column->resize(size);
  }

  template <bool kOffsets>
  i32* emit_cached(i32* out, u32 from, const i32* cells, WordCache::Held held) {
    const i32* packed = cells + held / 256;
    const u32 count = held % 256;
    using Four = i32 __attribute__((vector_size(16)));
    u32 done = 0;
    do {
      Four ids = load<Four>(packed + done) >> 8;
      std::memcpy(out + done, &ids, sizeof ids);
    } while ((done += 4) < count);
    if (kOffsets) {
      begin_word(from);
      for (u32 i = 0; i < count; from += packed[i++] & 0xFF)
        locate(out + i, span_of(from, from + (packed[i] & 0xFF)));
    }
    return out + count;
  }

  template <bool kOffsets>
  __attribute__((noinline)) void emit_slowly(u32 from, u32 size) {
    const u8* word = &work_.text.bytes[from];
    if (is_marker(*word)) return emit_marker<kOffsets>(from);
    if (WordCache::Held held = batch_.find(word, size))
      return output.ids.set_end(
          emit_cached<kOffsets>(output.ids.end(), from, batch_.cells(), held));
    const Buffer<WordToken>& tokens = batch_.split(word, size);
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
      if (row_.places) row_.places += work_.span(at).end + 1;
      row_.first_id = output.ids.size();
      row_.word = -1;
    }
  }

  void begin_word(u32 from) {
    row_.word += pipeline_.last_split_makes_words || is_marker(work_.text.bytes[from - 1]);
  }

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
};

}  // namespace kerastok
