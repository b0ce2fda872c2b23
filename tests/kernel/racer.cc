// Opens, uses and closes the programs named on the command line from several threads at once, for
// the thread sanitizer to watch. The first argument is a file of text. Fails if results differ,
// and writes each program's ids and their ends in bytes.
#include <fstream>
#include <iterator>

#include "../../kerastok/kernel/src/api.cc"

namespace {

using Outputs = std::array<std::vector<i32>, 5>;

std::vector<u8> read(const char* path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

Outputs tokenize(const std::vector<u8>& tables, const std::vector<u8>& text, int unit,
                 int threads) {
  char error[KERASTOK_ERROR_SIZE];
  Outputs outputs;
  auto allocate = [](void* context, int output, int64_t count) -> void* {
    std::vector<i32>& memory = (*static_cast<Outputs*>(context))[output];
    return memory.resize(output == KERASTOK_ROW_SPLITS ? 2 * count : count), memory.data();
  };
  KerastokText texts[] = {{text.data(), i64(text.size())}, {text.data() + 1, i64(text.size() / 2)}};
  KerastokProgram* program = kerastok_open(tables.data(), tables.size(), error);
  if (!program ||
      !kerastok_tokenize(program, texts, 2, true, unit, threads, allocate, &outputs, error))
    std::abort();
  kerastok_close(program);
  return outputs;
}

}  // namespace

int main(int count, char** arguments) {
  std::vector<u8> text = read(arguments[1]);
  std::atomic<bool> differed = false;
  for (int index = 2; index < count; ++index) {
    std::vector<u8> tables = read(arguments[index]);
    Outputs expected[] = {tokenize(tables, text, 0, 1), tokenize(tables, text, 1, 1)};
    for (int output : {KERASTOK_VALUES, KERASTOK_ENDS})
      std::fwrite(expected[1][output].data(), sizeof(i32), expected[1][output].size(), stdout);
    if (expected[0][KERASTOK_VALUES] != expected[1][KERASTOK_VALUES]) differed = true;
    for (size_t callers : {1, 4})
      run_in_parallel(callers, [&](size_t caller) {
        for (size_t unit : {caller % 2, 1 - caller % 2})
          if (tokenize(tables, text, unit, 0) != expected[unit]) differed = true;
      });
  }
  return differed;
}
