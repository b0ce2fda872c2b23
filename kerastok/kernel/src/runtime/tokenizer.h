// Divides a batch into chunks that fit the processor's cache, shares them out to threads, and joins
// the results.
#pragma once

#include "allocator.h"
#include "fork.h"
#include "threads.h"
#include "worker.h"

namespace kerastok {

class Tokenizer {
 public:
  explicit Tokenizer(Reader in) : pipeline_(in), cache_(WordBatch::seed_count(*pipeline_.model)) {
    std::make_unique<WordBatch>(*pipeline_.model, cache_)->seed();
  }

  void tokenize(const KerastokText* texts, size_t count, bool add_template, int unit, int threads,
                Allocator out) {
    const bool offsets = unit != KERASTOK_NO_OFFSETS;
    Plan plan = divide(texts, count, offsets ? pipeline_.seams_keep_offsets : pipeline_.has_seams);
    size_t worthwhile = plan.bytes / kBytesPerThread;
    Cores cores(std::min(worthwhile, threads > 0 ? size_t(threads) : worthwhile));
    Workers workers = take_workers(cores.count());
    std::atomic<size_t> next_chunk = 0;
    run_in_parallel(workers.size(), [&](size_t index) {
      Worker& worker = *workers[index];
      worker.begin_call(plan.bytes / workers.size(), offsets);
      for (size_t at; (at = next_chunk++) < plan.chunks.size();) {
        Chunk& chunk = plan.chunks[at];
        chunk.output = &worker.output;
        chunk.first_row = worker.output.row_ends.size();
        chunk.last_part =
            worker.run(&plan.parts[chunk.first_part], chunk.part_count, unit, chunk.resumes);
      }
    });
    join(plan, count, add_template, offsets, workers, out);
    give_back(workers);
  }

 private:
  static constexpr i64 kMaxTextBytes = 1 << 30;
  static constexpr size_t kChunkBytes = 24 << 10, kBytesPerThread = 64 << 10;
  using Workers = std::vector<std::unique_ptr<Worker>>;

  struct Chunk {
    size_t first_part, first_text;
    bool resumes;  // its first part goes on with the text of the chunk before
    size_t part_count = 0;
    const Output* output = nullptr;
    size_t first_row = 0, first_token = 0;  // in `output`, and in the result
    Extent last_part{}, earlier_parts{};    // the second is of the text that it resumes

    size_t row_start(size_t part) const {
      return first_row + part ? output->row_ends[first_row + part - 1] : 0;
    }
  };
  struct Plan {
    std::vector<KerastokText> parts;
    std::vector<Chunk> chunks;
    size_t bytes = 0;
  };

  static Plan divide(const KerastokText* texts, size_t count, bool at_seams) {
    Plan plan;
    size_t filled = kChunkBytes;
    for (size_t index = 0; index < count; ++index) {
      KerastokText rest = texts[index];
      if (rest.size < 0 || rest.size > kMaxTextBytes)
        throw std::length_error("Text " + std::to_string(index) + " has " +
                                std::to_string(rest.size) +
                                " bytes, and kerastok's limit is 1 GiB. Split it first.");
      plan.bytes += rest.size;
      do {
        bool resumes = rest.size < texts[index].size;
        if (filled >= kChunkBytes)
          plan.chunks.push_back({plan.parts.size(), index, resumes}), filled = 0;
        i64 size = at_seams && size_t(rest.size) > 2 * kChunkBytes ? next_seam(rest) : rest.size;
        plan.parts.push_back({rest.data, size});
        ++plan.chunks.back().part_count;
        filled += size + 1;
        rest = {rest.data + size, rest.size - size};
      } while (rest.size);
    }
    return plan;
  }

  static i64 next_seam(KerastokText text) {
    i64 at = kChunkBytes;
    while (at < text.size && !(text.data[at] == ' ' && u8(text.data[at - 1] - 'a') < 26)) ++at;
    return at;
  }

  void join(Plan& plan, size_t count, bool add_template, bool offsets, const Workers& workers,
            Allocator out) const {
    const size_t before = add_template * pipeline_.before.size(),
                 after = add_template * pipeline_.after.size();
    size_t plain = 0;
    Extent read;
    for (Chunk& chunk : plan.chunks) {
      if (chunk.resumes) chunk.earlier_parts = read;
      read = chunk.part_count == 1 ? chunk.earlier_parts : Extent{};
      read.length += chunk.last_part.length, read.words += chunk.last_part.words;
      chunk.first_token = plain + chunk.first_text * (before + after) + chunk.resumes * before;
      plain += chunk.row_start(chunk.part_count) - chunk.row_start(0);
    }
    size_t total = plain + count * (before + after);
    i32* ids = out.get<i32>(KERASTOK_VALUES, total);
    i64* splits = out.get<i64>(KERASTOK_ROW_SPLITS, count + 1);
    i32 *starts = nullptr, *ends = nullptr, *words = nullptr;
    if (offsets) {
      starts = out.get<i32>(KERASTOK_STARTS, total);
      ends = out.get<i32>(KERASTOK_ENDS, total);
      words = out.get<i32>(KERASTOK_WORDS, total);
    }
    splits[0] = 0;
    auto copy_chunk = [&](const Chunk& chunk, bool is_resumed) {
      size_t at = chunk.first_token;
      auto add_template_ids = [&](const std::vector<i32>& template_ids, size_t size) {
        for (size_t i = 0; i < size; ++i, ++at) {
          ids[at] = template_ids[i];
          if (offsets) starts[at] = ends[at] = 0, words[at] = -1;
        }
      };
      for (size_t part = 0; part < chunk.part_count; ++part) {
        if (part || !chunk.resumes) add_template_ids(pipeline_.before, before);
        size_t from = chunk.row_start(part), size = chunk.row_start(part + 1) - from;
        std::copy_n(&chunk.output->ids[from], size, ids + at);
        if (offsets) {
          const Extent earlier = part ? Extent{} : chunk.earlier_parts;
          copy_plus(&chunk.output->starts[from], size, starts + at, earlier.length);
          copy_plus(&chunk.output->ends[from], size, ends + at, earlier.length);
          copy_plus(&chunk.output->words[from], size, words + at, earlier.words);
        }
        at += size;
        if (part + 1 == chunk.part_count && is_resumed) return;
        add_template_ids(pipeline_.after, after);
        splits[chunk.first_text + part + 1] = at;
      }
    };
    // Each thread copies what it wrote, which is still in its core's cache.
    run_in_parallel(workers.size(), [&](size_t index) {
      for (size_t at = 0, size = plan.chunks.size(); at < size; ++at)
        if (plan.chunks[at].output == &workers[index]->output)
          copy_chunk(plan.chunks[at], at + 1 < size && plan.chunks[at + 1].resumes);
    });
  }

  static void copy_plus(const i32* from, size_t count, i32* to, i32 addend) {
    std::transform(from, from + count, to, [=](i32 value) { return value + addend; });
  }

  Workers take_workers(size_t count) {
    Workers workers;
    for (ProcessLock lock; workers.size() < count && !idle_.empty(); idle_.pop_back())
      workers.push_back(std::move(idle_.back()));
    while (workers.size() < count) workers.push_back(std::make_unique<Worker>(pipeline_, cache_));
    return workers;
  }

  void give_back(Workers& workers) {
    static const size_t kMostKept = std::max(std::thread::hardware_concurrency(), 2u);
    for (auto& worker : workers) worker->end_call();
    ProcessLock lock;
    for (; !workers.empty() && idle_.size() < kMostKept; workers.pop_back())
      idle_.push_back(std::move(workers.back()));
  }

  const Pipeline pipeline_;
  WordCache cache_;
  Workers idle_;
};

}  // namespace kerastok
