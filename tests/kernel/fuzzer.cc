// A libFuzzer target. It takes a program from the folder in KERASTOK_PROGRAMS, maybe damages it,
// and runs it on the input. Nothing may crash, and an intact program's results must agree.
#include <fuzzer/FuzzedDataProvider.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "../../kerastok/kernel/src/api.cc"

namespace {

struct Sample {
  std::vector<u8> bytes;
  std::vector<size_t> varied;  // where the bytes differ from those 4 before: damage does most there
  KerastokProgram* intact;
};

std::vector<Sample> read_samples() {
  std::vector<Sample> samples;
  char error[KERASTOK_ERROR_SIZE];
  for (int index = 0;; ++index) {
    std::ifstream file(std::filesystem::path(std::getenv("KERASTOK_PROGRAMS")) /
                       std::to_string(index));
    if (!file) return samples;
    Sample sample{{std::istreambuf_iterator<char>(file), {}}, {}, nullptr};
    for (size_t at = 16; at < sample.bytes.size(); ++at)
      if (sample.bytes[at] != sample.bytes[at - 4]) sample.varied.push_back(at);
    sample.intact = kerastok_open(sample.bytes.data(), sample.bytes.size(), error);
    if (!sample.intact) __builtin_trap();
    samples.push_back(std::move(sample));
  }
}

using Outputs = std::array<std::vector<u8>, 5>;

template <size_t kValueSize>
void* allocate(void* outputs, int output, int64_t count) {
  std::vector<u8>& memory = (*static_cast<Outputs*>(outputs))[output];
  memory.resize(count * (output == KERASTOK_ROW_SPLITS ? 8 : kValueSize));
  return memory.data();
}

bool is_utf8(const u8* text, size_t size) {
  for (size_t at = 0; at < size; at += utf8::next(text + at, size - at).size)
    if (!utf8::next(text + at, size - at).well_formed) return false;
  return true;
}

// Rows of the two texts, as a pair or as words. The layout may be one that the kernel must refuse.
void encode(KerastokProgram* program, const KerastokText* texts, FuzzedDataProvider& input) {
  KerastokLayout layout{};
  layout.length = input.ConsumeIntegralInRange(-1, 40);
  layout.stride = texts[1].size > 1000 ? -1 : input.ConsumeIntegralInRange(-1, 3);
  layout.unit = input.ConsumeIntegralInRange(0, 2);
  for (i32* flag : {&layout.pads_left, &layout.cuts_left, &layout.cuts_first, &layout.cuts_second})
    *flag = !input.ConsumeBool();
  for (int field = 0; field < kKerastokFieldCount; ++field)
    layout.wanted[field] = layout.unit || field < int(KerastokField::starts);
  const i32 slots[] = {1, KerastokLayout::kText, 2, KerastokLayout::kPair, 2};
  layout.slot_count = input.ConsumeIntegralInRange(1, 5);
  std::copy_n(slots, 5, layout.slot_ids);
  const i32 splits[] = {0, input.ConsumeIntegralInRange(0, 2), 2};
  const i32* word_splits = input.ConsumeBool() ? splits : nullptr;
  const KerastokText swapped[] = {texts[1], texts[0]};
  const KerastokSamples sides[] = {{texts, 2, word_splits, 3}, {swapped, 2, word_splits, 3}};
  auto allocate = [](void* context, KerastokField field, int64_t rows, int64_t length) -> void* {
    const i64 cells = field == KerastokField::sample_index ? rows : rows * length;
    std::vector<u8>& memory = *static_cast<std::vector<u8>*>(context);
    return (memory = std::vector<u8>(cells * (field == KerastokField::padding_mask ? 1 : 4)))
        .data();
  };
  std::vector<u8> memory;
  char error[KERASTOK_ERROR_SIZE];
  kerastok_encode(program, sides, &layout, 1, allocate, &memory, error);
}

void run(KerastokProgram* program, bool intact, FuzzedDataProvider& input) {
  char error[KERASTOK_ERROR_SIZE];
  bool flag = input.ConsumeBool();
  int unit = input.ConsumeIntegralInRange(1, 2);
  const std::vector<u8> row_choices = input.ConsumeBytes<u8>(10);
  size_t repeats = input.ConsumeIntegral<u8>() == 1 ? 300 : 1;
  std::vector<u8> first = input.ConsumeBytes<u8>(input.ConsumeIntegral<u8>()), second;
  for (std::vector<u8> rest = input.ConsumeRemainingBytes<u8>(); repeats--;)
    second.insert(second.end(), rest.begin(), rest.end());
  Outputs plain, located;
  if (program->detokenizer) {
    std::vector<i64> ids;
    for (size_t at = 0; at + 1 < second.size(); at += 2)
      ids.push_back(second[at] + second[at + 1] % 2 * 128);
    i64 splits[] = {0, i64(std::min(first.size(), ids.size())), i64(ids.size())};
    if (kerastok_detokenize(program, ids.data(), ids.size(), splits, 3, flag, allocate<1>, &plain,
                            error) &&
        !is_utf8(plain[0].data(), plain[0].size()))
      __builtin_trap();
    return;
  }
  KerastokText texts[] = {{first.data(), i64(first.size())}, {second.data(), i64(second.size())}};
  bool done = kerastok_tokenize(program, texts, 2, flag, KERASTOK_NO_OFFSETS, 1, allocate<4>,
                                &plain, error);
  done &= kerastok_tokenize(program, texts, 2, flag, unit, 1, allocate<4>, &located, error);
  FuzzedDataProvider choices(row_choices.data(), row_choices.size());
  encode(program, texts, choices);
  if (!intact) return;
  if (!done || plain[0] != located[0] || plain[1] != located[1]) __builtin_trap();
  for (size_t at = 0; at < located[0].size(); at += 4) {
    i32 start = load<i32>(&located[KERASTOK_STARTS][at]),
        end = load<i32>(&located[KERASTOK_ENDS][at]);
    if (start < 0 || end < start || end > texts[i64(at / 4) >= load<i64>(&located[1][8])].size)
      __builtin_trap();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
  static const std::vector<Sample> samples = read_samples();
  if (simd::well_formed(data, size) != is_utf8(data, size)) __builtin_trap();
  FuzzedDataProvider input(data, size);
  const Sample& sample = samples[input.ConsumeIntegralInRange<size_t>(0, samples.size() - 1)];
  if (input.ConsumeIntegral<u8>() % 8) return run(sample.intact, true, input), 0;

  std::vector<u8> bytes = sample.bytes;
  bytes[0] ^= 1;  // another name
  for (int edits = input.ConsumeIntegralInRange(1, 8); edits--;)
    bytes[sample.varied[input.ConsumeIntegralInRange<size_t>(0, sample.varied.size() - 1)]] =
        input.ConsumeIntegral<u8>();
  char error[KERASTOK_ERROR_SIZE];
  if (KerastokProgram* damaged = kerastok_open(bytes.data(), bytes.size(), error)) {
    run(damaged, false, input);
    kerastok_close(damaged);
  }
  return 0;
}
