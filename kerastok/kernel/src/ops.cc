// The TensorFlow ops: a thin shell over api.h. Input 0 of each is the program, or for masking,
// its table.
#include <atomic>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "api.h"
#include "runtime/masking.h"
#include "runtime/tensorflow_api.h"

namespace {

struct Kernel {
  int32_t add_template = 0, unit = KERASTOK_NO_OFFSETS, threads = 0, skip_special = 0;
  int32_t has_words = 0, mask_id = 0, per_million = 0;
  KerastokLayout layout{};
  // Keeps the program and its caches alive in a graph that outlives the layer.
  std::atomic<KerastokProgram*> last_program{nullptr};
};

// One run of an op. It owns the tensor handles, and reports a failure when it ends.
class Call {
 public:
  Call(void* kernel, tf::Context* context, bool has_program = true)
      : kernel(*static_cast<Kernel*>(kernel)), context_(context) {
    if (!has_program) return;
    auto [data, size] = input<uint8_t>(0);
    program = kerastok_open(data, size, error);
  }
  ~Call() {
    if (*error && tf::GetCode(status_) == tf::kOk)
      tf::SetStatus(status_, tf::kInvalidArgument, error);
    if (tf::GetCode(status_) != tf::kOk) tf::OpKernelContext_Failure(context_, status_);
    kerastok_close(kernel.last_program.exchange(program));
    while (tensor_count_) tf::DeleteTensor(tensors_[--tensor_count_]);
    tf::DeleteStatus(status_);
  }

  template <class T>
  std::pair<const T*, int64_t> input(int index) {
    tf::Tensor* tensor = nullptr;
    if (tf::GetCode(status_) == tf::kOk) tf::GetInput(context_, index, &tensor, status_);
    return {static_cast<const T*>(keep(tensor)), tensor ? tf::TensorElementCount(tensor) : 0};
  }
  // The extent of an axis of the input that was read last; -1 if it has no such axis.
  int64_t extent(int axis) const {
    tf::Tensor* tensor = tensor_count_ ? tensors_[tensor_count_ - 1] : nullptr;
    return tensor && axis < tf::NumDims(tensor) ? tf::Dim(tensor, axis) : -1;
  }
  template <class T>
  T* output(int index, tf::DataType type, std::initializer_list<int64_t> shape) {
    if (tf::GetCode(status_) != tf::kOk) return nullptr;
    size_t size = sizeof(T);
    for (int64_t extent : shape) size *= extent;
    return static_cast<T*>(keep(
        tf::AllocateOutput(context_, index, type, shape.begin(), shape.size(), size, status_)));
  }
  // Null if there is no memory for them.
  std::pair<std::unique_ptr<KerastokText[]>, int64_t> texts(int index) {
    auto [strings, count] = input<tf::String>(index);
    std::unique_ptr<KerastokText[]> texts(new (std::nothrow) KerastokText[count]);
    if (!texts) std::strcpy(error, "Out of memory. Use smaller batches.");
    for (int64_t i = 0; texts && i < count; ++i)
      texts[i] = {reinterpret_cast<const uint8_t*>(tf::StringGetDataPointer(strings + i)),
                  int64_t(tf::StringGetSize(strings + i))};
    return {std::move(texts), count};
  }

  Kernel& kernel;
  KerastokProgram* program = nullptr;
  char error[KERASTOK_ERROR_SIZE] = "";

 private:
  void* keep(tf::Tensor* tensor) {
    return tensor ? tf::TensorData(tensors_[tensor_count_++] = tensor) : nullptr;
  }

  tf::Context* context_;
  tf::Status* status_ = tf::NewStatus();
  tf::Tensor* tensors_[5 + kKerastokFieldCount];
  int tensor_count_ = 0;
};

void tokenize(void* kernel, tf::Context* context) {
  Call call(kernel, context);
  if (!call.program) return;
  auto [texts, count] = call.texts(1);
  if (!texts) return;
  auto allocate = [](void* context, int output, int64_t count) -> void* {
    Call& call = *static_cast<Call*>(context);
    if (output == KERASTOK_ROW_SPLITS) return call.output<int64_t>(output, tf::kInt64, {count});
    return call.output<int32_t>(output, tf::kInt32, {count});
  };
  kerastok_tokenize(call.program, texts.get(), count, call.kernel.add_template, call.kernel.unit,
                    call.kernel.threads, allocate, &call, call.error);
}

void* allocate_rows(void* context, KerastokField field, int64_t rows, int64_t length) {
  Call& call = *static_cast<Call*>(context);
  if (field == KerastokField::padding_mask)
    return call.output<bool>(int(field), tf::kBool, {rows, length});
  if (field == KerastokField::sample_index)
    return call.output<int32_t>(int(field), tf::kInt32, {rows});
  return call.output<int32_t>(int(field), tf::kInt32, {rows, length});
}

void encode(void* kernel, tf::Context* context) {
  Call call(kernel, context);
  if (!call.program) return;
  std::unique_ptr<KerastokText[]> texts[2];
  KerastokSamples sides[2] = {};
  for (int side : {0, 1}) {
    std::tie(texts[side], sides[side].text_count) = call.texts(1 + side);
    if (!(sides[side].texts = texts[side].get())) return;
    if (call.kernel.has_words)
      std::tie(sides[side].word_splits, sides[side].split_count) = call.input<int32_t>(3 + side);
  }
  const KerastokLayout& layout = call.kernel.layout;
  for (int field = 0; field < kKerastokFieldCount; ++field)
    if (!layout.wanted[field]) allocate_rows(&call, KerastokField(field), 0, 0);
  kerastok_encode(call.program, sides, &layout, call.kernel.threads, allocate_rows, &call,
                  call.error);
}

void detokenize(void* kernel, tf::Context* context) {
  Call call(kernel, context);
  if (!call.program) return;
  auto [ids, id_count] = call.input<int64_t>(1);
  auto [splits, split_count] = call.input<int64_t>(2);
  struct Texts {
    std::vector<char> bytes;
    std::vector<int64_t> splits;
  } texts;
  auto allocate = [](void* context, int output, int64_t count) -> void* {
    Texts& texts = *static_cast<Texts*>(context);
    if (output == KERASTOK_ROW_SPLITS) return texts.splits.resize(count), texts.splits.data();
    return texts.bytes.resize(count + 1), texts.bytes.data();
  };
  if (!kerastok_detokenize(call.program, ids, id_count, splits, split_count,
                           call.kernel.skip_special, allocate, &texts, call.error))
    return;
  tf::String* strings = call.output<tf::String>(0, tf::kString, {split_count - 1});
  for (int64_t i = 0; strings && i + 1 < split_count; ++i)
    tf::StringCopy(strings + i, &texts.bytes[texts.splits[i]],
                   texts.splits[i + 1] - texts.splits[i]);
}

void mask(void* kernel, tf::Context* context) {
  Call call(kernel, context, false);
  auto [is_plain, vocabulary_size] = call.input<uint8_t>(0);
  masking::Recipe recipe{is_plain, vocabulary_size, call.kernel.mask_id, call.kernel.per_million};
  masking::Rows rows;
  rows.ids = call.input<int32_t>(1);
  rows.count = call.extent(0), rows.length = call.extent(1);
  rows.padding_mask = call.input<bool>(2);
  rows.word_ids = call.input<int32_t>(3);
  auto [seed, seed_count] = call.input<int64_t>(4);
  masking::mask_rows(recipe, rows, seed_count ? *seed : 0, call.error, [&](int at, int64_t width) {
    tf::DataType type = at == masking::kWeights ? tf::kFloat : tf::kInt32;
    return static_cast<void*>(call.output<int32_t>(at, type, {rows.count, width}));
  });
}

// An attribute that an op lacks counts as 0.
void* create(tf::Construction* construction) {
  tf::Status* status = tf::NewStatus();
  auto number = [&](const char* name) {
    int32_t value = 0;
    tf::OpKernelConstruction_GetAttrInt32(construction, name, &value, status);
    return value;
  };
  auto numbers = [&](const char* name, int32_t* into, int most) {
    int32_t size = 0, total_size;
    tf::OpKernelConstruction_GetAttrSize(construction, name, &size, &total_size, status);
    tf::OpKernelConstruction_GetAttrInt32List(construction, name, into, most, status);
    return size;
  };
  Kernel* kernel = new Kernel;
  kernel->add_template = number("add_template");
  kernel->unit = number("unit");
  kernel->threads = number("threads");
  kernel->skip_special = number("skip_special");
  kernel->has_words = number("has_words");
  kernel->mask_id = number("mask_id");
  kernel->per_million = number("per_million");
  kernel->layout.read(number, numbers);
  tf::DeleteStatus(status);
  return kernel;
}

void destroy(void* kernel) {
  kerastok_close(static_cast<Kernel*>(kernel)->last_program);
  delete static_cast<Kernel*>(kernel);
}

struct Specs : std::vector<std::string> {
  Specs(std::initializer_list<const char*> specs = {}) : vector(specs.begin(), specs.end()) {}
};

void register_op(const char* name, Specs inputs, Specs outputs, Specs attributes,
                 void (*compute)(void*, tf::Context*)) {
  tf::OpBuilder* op = tf::NewOpDefinitionBuilder(name);
  tf::OpDefinitionBuilderAddInput(op, "program: uint8");
  for (auto& input : inputs) tf::OpDefinitionBuilderAddInput(op, input.c_str());
  for (auto& output : outputs) tf::OpDefinitionBuilderAddOutput(op, output.c_str());
  for (auto& attribute : attributes) tf::OpDefinitionBuilderAddAttr(op, attribute.c_str());
  tf::OpDefinitionBuilderSetShapeInferenceFunction(op, tf::ShapeInferenceContextSetUnknownShape);
  tf::Status* status = tf::NewStatus();
  tf::RegisterOpDefinition(op, status);
  tf::RegisterKernelBuilder(name, tf::NewKernelBuilder(name, "CPU", create, compute, destroy),
                            status);
  tf::DeleteStatus(status);
}

void register_encode() {
  Specs fields, settings = {"threads: int", "has_words: int"};
  auto declare = [&](const char* type) {
    return [&, type](const char* name, auto...) {
      return settings.push_back(name + std::string(type)), 0;
    };
  };
  KerastokLayout().read(declare(": int"), declare(": list(int)"));
  for (int field = 0; field < kKerastokFieldCount; ++field) {
    bool is_mask = KerastokField(field) == KerastokField::padding_mask;
    fields.push_back(kKerastokFieldNames[field] + std::string(is_mask ? ": bool" : ": int32"));
  }
  register_op("KerastokEncode",
              {"texts: string", "pairs: string", "word_splits: int32", "pair_word_splits: int32"},
              fields, settings, encode);
}

// Runs as tf.load_op_library opens this file.
[[maybe_unused]] const bool registered = tf::complete && [] {
  register_op("KerastokTokenize", {"texts: string"}, {"ids: int32", "row_splits: int64"},
              {"add_template: int", "threads: int"}, tokenize);
  register_op("KerastokTokenizeWithOffsets", {"texts: string"},
              {"ids: int32", "row_splits: int64", "starts: int32", "ends: int32", "words: int32"},
              {"add_template: int", "threads: int", "unit: int >= 1"}, tokenize);
  register_encode();
  register_op("KerastokDetokenize", {"ids: int64", "row_splits: int64"}, {"texts: string"},
              {"skip_special: int"}, detokenize);
  register_op("KerastokMask",
              {"ids: int32", "padding_mask: bool", "word_ids: int32", "seed: int64"},
              {"masked_ids: int32", "positions: int32", "labels: int32", "weights: float"},
              {"mask_id: int", "per_million: int"}, mask);
  return true;
}();

}  // namespace
