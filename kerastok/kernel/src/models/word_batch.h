// Finds the tokens of a few hundred words at a time. Each stage is a loop of its own, so that no
// word waits for memory or for a branch that depends on the word before.
#pragma once

#include <utility>

#include "../steps/automaton.h"
#include "word_cache.h"

namespace kerastok {

class WordBatch {
 public:
  struct Word {
    WordCache::Key key;
    const WordCache::Entry* home;
    WordCache::Held held;  // 0 for a marker, and for a word that is left to `find` and `split`
    u32 from, size;
  };

  WordBatch(const Model& model, SharedCache& shared)
      : model_(model), shared_(shared), cache_(shared.current()) {}

  const Word* begin() const { return words_; }
  const Word* end() const { return end_; }
  const i32* cells() const { return cache_->cells(); }

  // Takes the stretches from `from` to each of `ends`, but not those that `split` drops.
  void take(const Workspace& work, const Automaton& split, u32 from, const u32* ends,
            const u32* last_end) {
    if (cache_->is_full()) cache_ = shared_.current(), allowance_ = {};
    const u8 *text = work.text.bytes.data(), *states = work.states.data();
    const WordCache::Homes homes = cache_->homes();
    const bool drops = split.selects();
    Word* last = words_;
    for (; ends != last_end; from = *ends++) {
      WordCache::Key key = WordCache::short_key(text + from, *ends - from);
      last->key = key, last->from = from, last->size = *ends - from;
      __builtin_prefetch(last->home = &homes[WordCache::hash(key)]);
      last += !(drops && split.selected(states[from]));
    }
    Word** missed = missed_;
    for (Word* word = words_; word != last; ++word) {
      *missed = word;
      missed += !(word->held = word->home->look(word->key));
    }
    end_ = last;
    look_further(text, missed);
  }

  WordCache::Held find(const u8* word, u32 size) const {
    return size <= WordCache::kMaxWordBytes ? cache_->find(word, size) : 0;
  }

  const Buffer<WordToken>& split(const u8* word, u32 size) {
    scratch_.tokens.clear();
    model_.split(word, size, scratch_);
    return scratch_.tokens;
  }

  void free_scratch() {
    scratch_ = {};
    for (PendingWord& one : pending_) one.tokens = {};
  }

 private:
  __attribute__((noinline)) void look_further(const u8* text, Word** last) {
    Word* waiting[kMostPending];
    size_t count = 0;
    for (Word** missed = missed_; missed != last; ++missed) {
      Word& word = **missed;
      if (is_marker(text[word.from]) || word.size > WordCache::kMaxWordBytes) continue;
      if ((word.held = cache_->find(text + word.from, word.size))) continue;
      // A word's second use finds the first in the cache later. Long words all have one home.
      bool repeated = false;
      for (size_t i = 0; i < count; ++i) repeated |= waiting[i]->home == word.home;
      if (repeated && word.size <= sizeof word.key) continue;
      pending_[count].word = text + word.from, pending_[count].size = word.size;
      waiting[count++] = &word;
      if (count == kMostPending) split_pending(waiting, std::exchange(count, 0));
    }
    if (count) split_pending(waiting, count);
  }

  void split_pending(Word** waiting, size_t count) {
    model_.split_all(pending_, count, scratch_);
    for (const PendingWord* one = pending_; one != pending_ + count; ++one)
      (*waiting++)->held = cache_->insert(one->word, one->size, one->tokens, allowance_);
  }

  const Model& model_;
  SharedCache& shared_;
  std::shared_ptr<WordCache> cache_;
  WordCache::Allowance allowance_;
  WordScratch scratch_;
  Word words_[simd::kBatch + 1], *end_ = words_, *missed_[simd::kBatch + 1];
  PendingWord pending_[kMostPending];
};

}  // namespace kerastok
