// Implements api.h: keeps the open programs, and turns exceptions into messages.
#include "api.h"

#include <cstdio>
#include <map>

#include "models/detokenizer.h"
#include "runtime/rows.h"

using namespace kerastok;

struct KerastokProgram {
  std::string name;
  size_t users = 0;
  std::optional<PrefixedTokenizer> tokenizer;
  std::optional<Detokenizer> detokenizer;
};

namespace {

constexpr i64 kNameBytes = 16;

using Programs = std::map<std::string, std::unique_ptr<KerastokProgram>>;

// Never destroyed: TensorFlow's threads may still be running when the process exits.
Programs& programs = *new Programs;

bool is_unit(int unit) { return KERASTOK_NO_OFFSETS <= unit && unit <= KERASTOK_CHAR_OFFSETS; }

template <class Action>
int guarded(char* error, Action action) {
  try {
    return action(), 1;
  } catch (const std::bad_alloc&) {
    std::snprintf(error, KERASTOK_ERROR_SIZE, "Out of memory. Use smaller batches or texts.");
  } catch (const std::exception& exception) {
    std::snprintf(error, KERASTOK_ERROR_SIZE, "%s", exception.what());
  }
  return 0;
}

}  // namespace

KerastokProgram* kerastok_open(const uint8_t* data, int64_t size, char* error) {
  KerastokProgram* opened = nullptr;
  guarded(error, [&] {
    require(size >= kNameBytes);
    std::string name(data, data + kNameBytes);
    std::optional<ProcessLock> lock(std::in_place);
    if (!programs.count(name)) {
      lock.reset();
      auto program = std::make_unique<KerastokProgram>();
      program->name = name;
      Reader in(data + kNameBytes, size - kNameBytes);
      if (in.is("DecodeTables")) program->detokenizer.emplace(in);
      else program->tokenizer.emplace(in);
      lock.emplace();
      programs.try_emplace(name, std::move(program));
    }
    opened = programs[name].get();
    ++opened->users;
  });
  return opened;
}

void kerastok_close(KerastokProgram* program) {
  if (!program) return;
  ProcessLock lock;
  if (!--program->users) programs.erase(programs.find(program->name));
}

int kerastok_tokenize(KerastokProgram* program, const KerastokText* texts, int64_t count,
                      int add_template, int unit, int threads, KerastokAllocate allocate,
                      void* context, char* error) {
  return guarded(error, [&] {
    require(program->tokenizer && is_unit(unit));
    Excerpts(*program->tokenizer, unit, threads)
        .tokenize(texts, count, add_template, {allocate, context});
  });
}

int kerastok_encode(KerastokProgram* program, const KerastokSamples* sides,
                    const KerastokLayout* layout, int threads, KerastokAllocateRows allocate,
                    void* context, char* error) {
  return guarded(error, [&] {
    require(program->tokenizer && is_unit(layout->unit));
    Rows(*program->tokenizer, sides, *layout, threads).write(allocate, context);
  });
}

int kerastok_misses_seams(KerastokProgram* program) {
  return program->tokenizer && program->tokenizer->seams.are_missed();
}

int kerastok_learn_seams(KerastokProgram* program, const uint8_t* data, int64_t size, char* error) {
  return guarded(error, [&] {
    require(program->tokenizer.has_value());
    program->tokenizer->seams.learn(Reader(data, size));
  });
}

int kerastok_detokenize(KerastokProgram* program, const int64_t* ids, int64_t id_count,
                        const int64_t* row_splits, int64_t split_count, int skip_special,
                        KerastokAllocate allocate, void* context, char* error) {
  return guarded(error, [&] {
    require(program->detokenizer.has_value());
    program->detokenizer->detokenize(ids, id_count, row_splits, split_count, skip_special,
                                     {allocate, context});
  });
}
