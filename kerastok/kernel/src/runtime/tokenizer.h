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
  explicit Tokenizer(Reader in) : pipeline_(in), cache_(*pipeline_.model) {}

  void tokenize(const KerastokText* texts, size_t count, bool add_template, int unit, int threads,
                Allocator out) {
    Plan plan = divide(texts, count, pipeline_.has_seams && unit == KERASTOK_NO_OFFSETS);
    size_t worthwhile = plan.bytes / kBytesPerThread;
    Cores cores(std::min(worthwhile, threads > 0 ? size_t(threads) : worthwhile));
    std::vector<std::unique_ptr<Worker>> workers = take_workers(cores.count());
    std::atomic<size_t> next_chunk = 0;
    run_in_parallel(workers.size(), [&](size_t index) {
      Worker& worker = *workers[index];
      for (size_t at; (at = next_chunk++) < plan.chunks.size();) {
        Chunk& chunk = plan.chunks[at];
        chunk.output = &worker.output;
        chunk.first_row = worker.output.row_ends.size();
        worker.run(&plan.parts[chunk.first_part], chunk.part_count, unit, chunk.resumes);
      }
    });
    join(plan, count, add_template, unit != KERASTOK_NO_OFFSETS, workers.size(), out);
    give_back(workers);
  }

 private:
  static constexpr i64 kMaxTextBytes = 1 << 30;
  static constexpr size_t kChunkBytes = 16 << 10, kBytesPerThread = 64 << 10;
  static constexpr size_t kTokensPerCopyingThread = 1 << 20;

  struct Chunk {
    size_t first_part, first_text;
    bool resumes;  // its first part goes on with the text of the chunk before
    size_t part_count = 0;
    const Output* output = nullptr;
    size_t first_row = 0, first_token = 0;  // in `output`, and in the result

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

  void join(Plan& plan, size_t count, bool add_template, bool offsets, size_t threads,
            Allocator out) const {
    const size_t before = add_template * pipeline_.before.size(),
                 after = add_template * pipeline_.after.size();
    size_t plain = 0;
    for (Chunk& chunk : plan.chunks) {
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
          std::copy_n(&chunk.output->starts[from], size, starts + at);
          std::copy_n(&chunk.output->ends[from], size, ends + at);
          std::copy_n(&chunk.output->words[from], size, words + at);
        }
        at += size;
        if (part + 1 == chunk.part_count && is_resumed) return;
        add_template_ids(pipeline_.after, after);
        splits[chunk.first_text + part + 1] = at;
      }
    };
    threads = std::clamp<size_t>(total / kTokensPerCopyingThread, 1, threads);
    run_in_parallel(threads, [&](size_t index) {
      size_t size = plan.chunks.size();
      for (size_t at = size * index / threads; at < size * (index + 1) / threads; ++at)
        copy_chunk(plan.chunks[at], at + 1 < size && plan.chunks[at + 1].resumes);
    });
  }

  std::vector<std::unique_ptr<Worker>> take_workers(size_t count) {
    std::vector<std::unique_ptr<Worker>> workers;
    for (ProcessLock lock; workers.size() < count && !idle_.empty(); idle_.pop_back())
      workers.push_back(std::move(idle_.back()));
    while (workers.size() < count) workers.push_back(std::make_unique<Worker>(pipeline_, cache_));
    return workers;
  }

  void give_back(std::vector<std::unique_ptr<Worker>>& workers) {
    static const size_t kMostKept = std::max(std::thread::hardware_concurrency(), 2u);
    for (auto& worker : workers) worker->output.clear(), worker->shrink();
    ProcessLock lock;
    for (; !workers.empty() && idle_.size() < kMostKept; workers.pop_back())
      idle_.push_back(std::move(workers.back()));
  }

  const Pipeline pipeline_;
  SharedCache cache_;
  std::vector<std::unique_ptr<Worker>> idle_;
};

}  // namespace kerastok
