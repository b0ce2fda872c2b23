// Finds the tokens of a few thousand words at a time. Each stage is a loop of its own, so that no
// word waits for memory, or for a branch that depends on the word before:
//
//   simd::look_up_words   finds most words in the entry that they hash to, and lists the others
//   look_further          searches the entries after that one, and looks for long words
//   copy_forward          searches the old table
//   split_new             has the model split the rest
#pragma once

#include <utility>

#include "../steps/text.h"
#include "word_cache.h"

namespace kerastok {

class WordBatch {
 public:
  // The first tokens of a vocabulary are the commonest words, so the cache starts out with them.
  static size_t seed_count(const Model& model) {
    return std::min<size_t>(model.tokens().size(), 1 << 16);
  }

  WordBatch(const Model& model, WordCache& cache) : model_(model), cache_(cache) {}

  // An idle thread holds no tables, which would keep old ones alive.
  void begin_call() { use(cache_.tables()); }
  void end_call() { tables_ = {}; }

  void seed() {
    const Strings& tokens = model_.tokens();
    auto on_heap = std::make_unique<simd::Stretches>();
    simd::Stretches& words = *on_heap;
    begin_call();
    for (size_t id = 0, count = seed_count(model_); id < count; ++id) {
      if (tokens.length(id) && simd::well_formed(tokens.data(id), tokens.length(id))) {
        words.starts[words.count] = tokens.data(id) - tokens.data(0);
        words.ends[words.count++] = tokens.data(id + 1) - tokens.data(0);
      }
      if (words.count == 256 || id + 1 == count) take(tokens.data(0), words), words.count = 0;
    }
    end_call();
  }

  void take(const u8* text, simd::Stretches& words) {
    if (tables_.young->is_full()) use(cache_.tables_after(tables_));
    text_ = text, words_ = &words, scored_ = 0;
    look_further(simd::look_up_words(view(), text, words, held_, missed_));
    held_[words.count] = {};
    if (!lacking_.size() || tables_.young->is_full()) return;
    if (tables_.old) copy_forward();
    split_new();
  }

  // Markers and some words have no sure tokens here. Such words are left to `find` and `split`.
  const Held* held() const { return held_; }
  WordBlocks view() const { return tables_.young->view(); }

  Held find(size_t index) {
    if (held_[index] || size(index) > WordTable::kMaxWordBytes) return held_[index];
    bool is_long = size(index) > WordKey::kBytes;
    return held_[index] = tables_.young->find(is_long ? long_word(index) : short_word(index));
  }

  const Buffer<WordToken>& split(size_t index, const u8* marks) {
    if (model_.carries_score()) score_up_to(index, marks), scored_ = index + 1;
    else word_.score = 0;
    word_.reset(bytes(index), size(index), word_.score);
    model_.split(&word_, 1, scratch_);
    return word_.tokens;
  }

  // A piece may go on in the next batch.
  void finish(const u8* marks) {
    if (model_.carries_score()) score_up_to(words_->count, marks);
  }

  void free_scratch() { scratch_ = {}, word_ = {}; }

 private:
  const u8* bytes(size_t index) const { return text_ + words_->starts[index]; }
  u32 size(size_t index) const { return words_->ends[index] - words_->starts[index]; }
  KeyedWord short_word(u32 i) const {
    return {bytes(i), size(i), i, WordKey::of_short(bytes(i), size(i))};
  }
  KeyedWord long_word(u32 i) const {
    return {bytes(i), size(i), i, WordKey::of_long(bytes(i), size(i))};
  }

  void use(WordTables tables) {
    if (std::exchange(table_number_, tables.number) != tables.number) allowance_ = {};
    tables_ = std::move(tables);
  }

  // Leaves the words that the young table lacks in `lacking_`.
  [[gnu::noinline]] void look_further(size_t missed) {
    const WordTable& table = *tables_.young;
    // Every word is written to both lists, and at most one end moves on: that takes no branch.
    u32 *shorts = missed_, *longs = longs_.resize(missed + 1);
    for (size_t at = 0; at < missed; ++at) {
      const u32 i = *longs = *shorts = missed_[at];
      const bool wanted = !is_marker(*bytes(i)) & (size(i) <= WordTable::kMaxWordBytes);
      shorts += wanted & (size(i) <= WordKey::kBytes);
      longs += wanted & (size(i) > WordKey::kBytes);
    }
    KeyedWord *first = lacking_.resize(missed), *last = first;
    for (const u32* i = missed_; i != shorts; ++i)
      __builtin_prefetch(table.home((*last++ = short_word(*i)).hash) + 2);
    KeyedWord* first_long = last;
    for (const u32* i = longs_.data(); i != longs; ++i)
      __builtin_prefetch(table.home((*last++ = long_word(*i)).hash));
    for (const KeyedWord* word = first_long; word != last; ++word) {
      const WordTable::Entry* home = table.home(word->hash);
      Held held = home->look(word->key);
      __builtin_prefetch(held ? static_cast<const void*>(view().tokens(held)) : home + 2);
    }
    lacking_.set_end(last);
    sift_lacking([&](const KeyedWord& word) { return bool(held_[word.index] = table.find(word)); });
  }

  template <class Finds>
  void sift_lacking(Finds finds) {
    KeyedWord* kept = lacking_.data();
    for (const KeyedWord& word : lacking_) {
      const bool found = finds(word);
      *kept = word;
      kept += !found;
    }
    lacking_.set_end(kept);
  }

  [[gnu::noinline]] void copy_forward() {
    const WordTable& old = *tables_.old;
    for (const KeyedWord& word : lacking_) __builtin_prefetch(old.home(word.hash));
    sift_lacking([&](const KeyedWord& word) {
      const Held held = old.find(word);
      if (held && !(held_[word.index] = tables_.young->find(word)))
        insert(word, old.view().tokens(held), held.bits);
      return bool(held);
    });
  }

  // A word that comes twice is split once, and its second use finds the first in the table.
  [[gnu::noinline]] void split_new() {
    const KeyedWord* waiting[kMostWords];
    u32 recent_hashes[256] = {};
    size_t count = 0;
    auto split_waiting = [&] {
      model_.split(pending_, count, scratch_);
      for (size_t i = 0; i < count; ++i) keep(*waiting[i], pending_[i]);
      count = 0;
    };
    for (const KeyedWord& word : lacking_) {
      if (std::exchange(recent_hashes[word.hash >> 24], word.hash) == word.hash) continue;
      pending_[count].reset(word.bytes, word.size);
      waiting[count] = &word;
      if (++count == kMostWords) split_waiting();
    }
    if (count) split_waiting();
  }

  // Tokens can be packed if each follows the one before with no gap, or has the same bytes.
  void keep(const KeyedWord& keyed, const Word& word) {
    PackedToken packed[WordTable::kMaxWordBytes];
    bool packs = word.tokens.size() <= Held::kMostTokens;
    u32 end = 0;
    for (size_t i = 0; i < word.tokens.size(); ++i) {
      const WordToken& token = word.tokens[i];
      packed[i] = {token.id * 256 + i32(token.to - end)};
      packs &= token.from == end || token.to == end;
      end = token.to;
    }
    insert(keyed, packed, packs ? word.tokens.size() | !word.sure * Held::kUnsure : 0);
  }

  void insert(const KeyedWord& word, const PackedToken* tokens, u8 tally) {
    held_[word.index] = tables_.young->insert(word, tokens, tally, allowance_);
  }

  // Brings `word_.score` to what Unigram has summed before word `end`, since its piece began.
  void score_up_to(size_t end, const u8* marks) {
    size_t at = std::min(end, words_->count - 1);
    while (at > scored_ && !(marks[words_->starts[at]] & kBySplit)) --at;
    if (at < scored_) return;
    if (marks[words_->starts[at]] & kBySplit) word_.score = 0;
    for (; at < end && !is_marker(*bytes(at)); ++at) {
      word_.reset(bytes(at), size(at), word_.score);
      const Held held = held_[at];
      if (!held.has_sure_tokens() || !model_.add_scores(word_, view().tokens(held), held.count()))
        model_.split(&word_, 1, scratch_);
    }
  }

  const Model& model_;
  WordCache& cache_;
  WordTables tables_;
  size_t table_number_ = 0;  // of the table that the allowance is from
  WordTable::Allowance allowance_;
  WordScratch scratch_;
  Word pending_[kMostWords], word_;

  const u8* text_;
  const simd::Stretches* words_;
  size_t scored_;                                     // how many words `word_.score` has taken in
  alignas(64) Held held_[simd::kWordBatch + kSlack];  // an empty one follows the last word's
  u32 missed_[simd::kWordBatch + kSlack];
  Buffer<u32> longs_;
  Buffer<KeyedWord> lacking_;
};

}  // namespace kerastok
