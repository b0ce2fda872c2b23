// The TensorFlow ops: a thin shell over api.h. Input 0 of each is the program.
#include <atomic>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <new>
#include <vector>

#include "api.h"
#include "runtime/tensorflow_api.h"

namespace {

struct Kernel {
  int32_t add_template = 0, unit = KERASTOK_NO_OFFSETS, threads = 0, skip_special = 0;
  // Keeps the program and its caches alive in a graph that outlives the layer.
  std::atomic<KerastokProgram*> last_program{nullptr};
};

// One run of an op. It owns the tensor handles, and reports a failure when it ends.
class Call {
 public:
  Call(void* kernel, tf::Context* context)
      : kernel(*static_cast<Kernel*>(kernel)), context_(context) {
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
  template <class T>
  T* output(int index, tf::DataType type, int64_t count) {
    if (tf::GetCode(status_) != tf::kOk) return nullptr;
    return static_cast<T*>(
        keep(tf::AllocateOutput(context_, index, type, &count, 1, count * sizeof(T), status_)));
  }

  Kernel& kernel;
  KerastokProgram* program;
  char error[KERASTOK_ERROR_SIZE] = "";

 private:
  void* keep(tf::Tensor* tensor) {
    return tensor ? tf::TensorData(tensors_[tensor_count_++] = tensor) : nullptr;
  }

  tf::Context* context_;
  tf::Status* status_ = tf::NewStatus();
  tf::Tensor* tensors_[8];
  int tensor_count_ = 0;
};

void tokenize(void* kernel, tf::Context* context) {
  Call call(kernel, context);
  if (!call.program) return;
  auto [strings, count] = call.input<tf::String>(1);
  std::unique_ptr<KerastokText[]> texts(new (std::nothrow) KerastokText[count]);
  if (!texts) return void(std::strcpy(call.error, "Out of memory. Use smaller batches."));
  for (int64_t i = 0; i < count; ++i)
    texts[i] = {reinterpret_cast<const uint8_t*>(tf::StringGetDataPointer(strings + i)),
                int64_t(tf::StringGetSize(strings + i))};
  auto allocate = [](void* context, int output, int64_t count) -> void* {
    Call& call = *static_cast<Call*>(context);
    if (output == KERASTOK_ROW_SPLITS) return call.output<int64_t>(output, tf::kInt64, count);
    return call.output<int32_t>(output, tf::kInt32, count);
  };
  kerastok_tokenize(call.program, texts.get(), count, call.kernel.add_template, call.kernel.unit,
                    call.kernel.threads, allocate, &call, call.error);
}

void detokenize(void* kernel, tf::Context* context) {
  Call call(kernel, context);
  if (!call.program) return;
  auto [ids, id_count] = call.input<int32_t>(1);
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
  tf::String* strings = call.output<tf::String>(0, tf::kString, split_count - 1);
  for (int64_t i = 0; strings && i + 1 < split_count; ++i)
    tf::StringCopy(strings + i, &texts.bytes[texts.splits[i]],
                   texts.splits[i + 1] - texts.splits[i]);
}

// An op that lacks one of these attributes leaves it at its default.
void* create(tf::Construction* construction) {
  Kernel* kernel = new Kernel;
  tf::Status* status = tf::NewStatus();
  tf::OpKernelConstruction_GetAttrInt32(construction, "add_template", &kernel->add_template,
                                        status);
  tf::OpKernelConstruction_GetAttrInt32(construction, "threads", &kernel->threads, status);
  tf::OpKernelConstruction_GetAttrInt32(construction, "skip_special", &kernel->skip_special,
                                        status);
  tf::OpKernelConstruction_GetAttrInt32(construction, "unit", &kernel->unit, status);
  tf::DeleteStatus(status);
  return kernel;
}

void destroy(void* kernel) {
  kerastok_close(static_cast<Kernel*>(kernel)->last_program);
  delete static_cast<Kernel*>(kernel);
}

using Specs = std::initializer_list<const char*>;

void register_op(const char* name, Specs inputs, Specs outputs, Specs attributes,
                 void (*compute)(void*, tf::Context*)) {
  tf::OpBuilder* op = tf::NewOpDefinitionBuilder(name);
  tf::OpDefinitionBuilderAddInput(op, "program: uint8");
  for (const char* input : inputs) tf::OpDefinitionBuilderAddInput(op, input);
  for (const char* output : outputs) tf::OpDefinitionBuilderAddOutput(op, output);
  for (const char* attribute : attributes) tf::OpDefinitionBuilderAddAttr(op, attribute);
  tf::OpDefinitionBuilderSetShapeInferenceFunction(op, tf::ShapeInferenceContextSetUnknownShape);
  tf::Status* status = tf::NewStatus();
  tf::RegisterOpDefinition(op, status);
  tf::RegisterKernelBuilder(name, tf::NewKernelBuilder(name, "CPU", create, compute, destroy),
                            status);
  tf::DeleteStatus(status);
}

// Runs as tf.load_op_library opens this file.
[[maybe_unused]] const bool registered = tf::complete && [] {
  register_op("KerastokTokenize", {"texts: string"}, {"ids: int32", "row_splits: int64"},
              {"add_template: int", "threads: int"}, tokenize);
  register_op("KerastokTokenizeWithOffsets", {"texts: string"},
              {"ids: int32", "row_splits: int64", "starts: int32", "ends: int32", "words: int32"},
              {"add_template: int", "threads: int", "unit: int >= 1"}, tokenize);
  register_op("KerastokDetokenize", {"ids: int32", "row_splits: int64"}, {"texts: string"},
              {"skip_special: int"}, detokenize);
  return true;
}();

}  // namespace
