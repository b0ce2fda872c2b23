// The part of TensorFlow's stable C API that the ops use. It is looked up in the running process,
// so the build needs no TensorFlow and one wheel serves all its versions.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace tf {

struct Status;
struct Tensor;
struct Construction;
struct Context;
struct OpBuilder;
struct KernelBuilder;
struct ShapeContext;
struct String {
  alignas(8) char opaque[24];
};

enum DataType { kFloat = 1, kInt32 = 3, kString = 7, kInt64 = 9, kBool = 10 };
enum Code { kOk = 0, kInvalidArgument = 3 };

inline bool complete = true;

// Which of its libraries has a function depends on TensorFlow's version.
inline void* find(const char* name) {
  for (const char* path :
       {"libtensorflow_framework.so.2", "libtensorflow_cc.so.2",
        "@rpath/libtensorflow_framework.2.dylib", "@rpath/libtensorflow_cc.2.dylib"})
    if (void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
      if (void* function = dlsym(library, name)) return function;
  void* function = dlsym(RTLD_DEFAULT, name);
  complete &= function != nullptr;
  return function;
}

#define TF_FUNCTION(Result, Name, ...) \
  inline const auto Name = reinterpret_cast<Result (*)(__VA_ARGS__)>(find("TF_" #Name))

TF_FUNCTION(Status*, NewStatus);
TF_FUNCTION(void, DeleteStatus, Status*);
TF_FUNCTION(void, SetStatus, Status*, Code, const char*);
TF_FUNCTION(Code, GetCode, const Status*);
TF_FUNCTION(OpBuilder*, NewOpDefinitionBuilder, const char*);
TF_FUNCTION(void, OpDefinitionBuilderAddInput, OpBuilder*, const char*);
TF_FUNCTION(void, OpDefinitionBuilderAddOutput, OpBuilder*, const char*);
TF_FUNCTION(void, OpDefinitionBuilderAddAttr, OpBuilder*, const char*);
TF_FUNCTION(void, OpDefinitionBuilderSetShapeInferenceFunction, OpBuilder*,
            void (*)(ShapeContext*, Status*));
TF_FUNCTION(void, ShapeInferenceContextSetUnknownShape, ShapeContext*, Status*);
TF_FUNCTION(void, RegisterOpDefinition, OpBuilder*, Status*);
TF_FUNCTION(KernelBuilder*, NewKernelBuilder, const char*, const char*, void* (*)(Construction*),
            void (*)(void*, Context*), void (*)(void*));
TF_FUNCTION(void, RegisterKernelBuilder, const char*, KernelBuilder*, Status*);
TF_FUNCTION(void, OpKernelConstruction_GetAttrInt32, Construction*, const char*, int32_t*, Status*);
TF_FUNCTION(void, OpKernelConstruction_GetAttrSize, Construction*, const char*, int32_t*, int32_t*,
            Status*);
TF_FUNCTION(void, OpKernelConstruction_GetAttrInt32List, Construction*, const char*, int32_t*, int,
            Status*);
TF_FUNCTION(void, OpKernelContext_Failure, Context*, Status*);
TF_FUNCTION(void, GetInput, Context*, int, Tensor**, Status*);
TF_FUNCTION(Tensor*, AllocateOutput, Context*, int, DataType, const int64_t*, int, size_t, Status*);
TF_FUNCTION(void, DeleteTensor, Tensor*);
TF_FUNCTION(void*, TensorData, const Tensor*);
TF_FUNCTION(int, NumDims, const Tensor*);
TF_FUNCTION(int64_t, Dim, const Tensor*, int);
TF_FUNCTION(int64_t, TensorElementCount, const Tensor*);
TF_FUNCTION(const char*, StringGetDataPointer, const String*);
TF_FUNCTION(size_t, StringGetSize, const String*);
TF_FUNCTION(void, StringCopy, String*, const char*, size_t);

#undef TF_FUNCTION

}  // namespace tf
