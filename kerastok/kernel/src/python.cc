// The Python module: a thin shell over api.h, in the stable ABI. It reads strings where they lie,
// and lets go of the GIL while the kernel runs. kernel/binding.py gives its arguments their types.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "api.h"
#include "runtime/dlpack.h"
#include "runtime/masking.h"

namespace {

struct PythonError {};  // Python's own exception is set already

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, Release>;

Object own(PyObject* object) { return object ? Object(object) : throw PythonError(); }

[[noreturn]] void fail(PyObject* type, const char* message) {
  PyErr_SetString(type, message);
  throw PythonError();
}

PyObject *ndarray, *int32_type, *int64_type, *bool_type, *float32_type, *memory_type;

// The memory of a result, which becomes an array's without a copy.
struct Memory {
  PyObject_HEAD void* data;
  Py_ssize_t size;
};

void free_memory(PyObject* self) {
  std::free(reinterpret_cast<Memory*>(self)->data);
  PyObject_Free(self);
  Py_DECREF(memory_type);
}

int lend_memory(PyObject* self, Py_buffer* view, int flags) {
  Memory* memory = reinterpret_cast<Memory*>(self);
  return PyBuffer_FillInfo(view, self, memory->data, memory->size, false, flags);
}

// A result, which is allocated without the GIL.
struct Output {
  void* data = nullptr;
  size_t size = 0;
  Py_ssize_t rows = 0, length = -1;

  ~Output() { std::free(data); }

  void* allocate(size_t item_size, int64_t row_count, int64_t row_length = -1) {
    rows = row_count, length = row_length;
    size = item_size * rows * (length < 0 ? 1 : length);
    data = std::malloc(size + 1);
#ifdef MADV_HUGEPAGE
    // As NumPy does: the faults of small pages would take longer than filling them.
    if (uintptr_t start = uintptr_t(data); start && size >= 4 << 20)
      madvise(reinterpret_cast<void*>(start & ~uintptr_t{4095}), size, MADV_HUGEPAGE);
#endif
    return data;
  }

  Object as_array(PyObject* type) {
    Object holder = own(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(memory_type), 0));
    Memory* memory = reinterpret_cast<Memory*>(holder.get());
    memory->size = size;
    std::swap(memory->data, data);
    return own(length < 0 ? PyObject_CallFunction(ndarray, "nOO", rows, type, memory)
                          : PyObject_CallFunction(ndarray, "(nn)OO", rows, length, type, memory));
  }
};

// A contiguous array that the caller made with items of type T.
template <class T>
class Array {
 public:
  explicit Array(PyObject* object, int flags = PyBUF_SIMPLE) {
    if (PyObject_GetBuffer(object, &view_, flags)) throw PythonError();
  }
  Array(const Array&) = delete;
  ~Array() { PyBuffer_Release(&view_); }

  const T* data() const { return static_cast<const T*>(view_.buf); }
  int64_t size() const { return view_.len / sizeof(T); }

 private:
  Py_buffer view_;
};

// A list of str or bytes; or a tuple of one array of bytes and the int64 bounds of its texts.
class Texts {
 public:
  explicit Texts(PyObject* texts) {
    if (PyList_Check(texts)) point_at_strings(texts);
    else point_into_array(texts);
  }

  std::vector<KerastokText> items;

 private:
  void point_at_strings(PyObject* list) {
    strings_ = own(PyList_AsTuple(list));  // another thread may change the list
    items.resize(PyTuple_Size(strings_.get()));
    for (size_t index = 0; index < items.size(); ++index) {
      PyObject* text = PyTuple_GetItem(strings_.get(), index);
      Py_ssize_t size;
      char* data = nullptr;
      if (PyUnicode_CheckExact(text) || PyUnicode_Check(text))
        data = const_cast<char*>(PyUnicode_AsUTF8AndSize(text, &size));
      else PyBytes_AsStringAndSize(text, &data, &size);
      if (!data) throw PythonError();
      items[index] = {reinterpret_cast<const uint8_t*>(data), size};
    }
  }

  void point_into_array(PyObject* pair) {
    PyObject *data, *bounds_object;
    if (!PyArg_ParseTuple(pair, "OO", &data, &bounds_object)) throw PythonError();
    bytes_.emplace(data);
    Array<int64_t> bounds(bounds_object);
    if (!bounds.size()) fail(PyExc_ValueError, "The row splits are empty.");
    for (int64_t index = 1; index < bounds.size(); ++index) {
      int64_t from = bounds.data()[index - 1], to = bounds.data()[index];
      if (from < 0 || to < from || to > bytes_->size())
        fail(PyExc_ValueError, "The row splits don't fit the data.");
      items.push_back({bytes_->data() + from, to - from});
    }
  }

  Object strings_;
  std::optional<Array<uint8_t>> bytes_;
};

template <class Call>
void without_gil(Call call) {
  char error[KERASTOK_ERROR_SIZE];
  PyThreadState* state = PyEval_SaveThread();
  bool succeeded = call(error);
  PyEval_RestoreThread(state);
  if (!succeeded) fail(PyExc_ValueError, error);
}

KerastokProgram* program_of(PyObject* capsule) {
  void* program = PyCapsule_GetPointer(capsule, "program");
  return program ? static_cast<KerastokProgram*>(program) : throw PythonError();
}

template <size_t kValueSize>
void* allocate_flat(void* outputs, int output, int64_t count) {
  size_t item_size = output == KERASTOK_ROW_SPLITS ? sizeof(int64_t) : kValueSize;
  return static_cast<Output*>(outputs)[output].allocate(item_size, count);
}

// open(data) -> program
Object open_program(PyObject* data) {
  Array<uint8_t> bytes(data);
  KerastokProgram* program;
  without_gil(
      [&](char* error) { return program = kerastok_open(bytes.data(), bytes.size(), error); });
  return own(PyCapsule_New(program, "program", [](PyObject* capsule) {
    kerastok_close(static_cast<KerastokProgram*>(PyCapsule_GetPointer(capsule, "program")));
  }));
}

// pack_layout(settings) -> bytes for `encode`
Object pack_layout(PyObject* settings) {
  auto setting = [&](const char* name) { return own(PyMapping_GetItemString(settings, name)); };
  auto as_number = [](Object object) {
    long number = PyLong_AsLong(object.get());
    return PyErr_Occurred() ? throw PythonError() : number;
  };
  KerastokLayout layout{};
  layout.read([&](const char* name) { return as_number(setting(name)); },
              [&](const char* name, int32_t* into, int most) {
                Object list = setting(name);
                Py_ssize_t size = PySequence_Size(list.get());
                if (size < 0 || size > most) fail(PyExc_ValueError, "The template is too long.");
                for (int at = 0; at < size; ++at)
                  into[at] = as_number(own(PySequence_GetItem(list.get(), at)));
                return size;
              });
  return own(PyBytes_FromStringAndSize(reinterpret_cast<char*>(&layout), sizeof layout));
}

// tokenize(program, texts, add_template, unit, threads) -> (ids, row_splits[, starts, ends, words])
Object tokenize(PyObject* arguments) {
  PyObject *capsule, *texts_object;
  int add_template, unit, threads;
  if (!PyArg_ParseTuple(arguments, "OOpii", &capsule, &texts_object, &add_template, &unit,
                        &threads))
    throw PythonError();
  KerastokProgram* program = program_of(capsule);
  Texts texts(texts_object);
  Output outputs[KERASTOK_WORDS + 1];
  without_gil([&](char* error) {
    return kerastok_tokenize(program, texts.items.data(), texts.items.size(), add_template, unit,
                             threads, allocate_flat<sizeof(int32_t)>, outputs, error);
  });
  int count = 1 + (unit == KERASTOK_NO_OFFSETS ? KERASTOK_ROW_SPLITS : KERASTOK_WORDS);
  Object arrays = own(PyTuple_New(count));
  for (int index = 0; index < count; ++index) {
    PyObject* type = index == KERASTOK_ROW_SPLITS ? int64_type : int32_type;
    PyTuple_SetItem(arrays.get(), index, outputs[index].as_array(type).release());
  }
  return arrays;
}

// encode(program, layout, threads, texts, pairs, word_splits, pair_word_splits) -> {field: array}
Object encode(PyObject* arguments) {
  PyObject *capsule, *packed, *texts_objects[2], *splits_objects[2];
  int threads;
  if (!PyArg_ParseTuple(arguments, "OOiOOOO", &capsule, &packed, &threads, texts_objects,
                        texts_objects + 1, splits_objects, splits_objects + 1))
    throw PythonError();
  KerastokProgram* program = program_of(capsule);
  Array<KerastokLayout> layout(packed);
  if (layout.size() != 1) fail(PyExc_TypeError, "The layout must come from pack_layout.");
  std::optional<Texts> texts[2];
  std::optional<Array<int32_t>> splits[2];
  KerastokSamples sides[2] = {};
  for (int side : {0, 1}) {
    if (texts_objects[side] == Py_None) continue;
    auto& items = texts[side].emplace(texts_objects[side]).items;
    sides[side] = {items.data(), int64_t(items.size()), nullptr, 0};
    if (splits_objects[side] == Py_None) continue;
    sides[side].word_splits = splits[side].emplace(splits_objects[side]).data();
    sides[side].split_count = splits[side]->size();
  }
  Output outputs[kKerastokFieldCount];
  auto allocate = [](void* outputs, KerastokField field, int64_t rows, int64_t length) {
    size_t item_size = field == KerastokField::padding_mask ? sizeof(bool) : sizeof(int32_t);
    return static_cast<Output*>(outputs)[int(field)].allocate(
        item_size, rows, field == KerastokField::sample_index ? -1 : length);
  };
  without_gil([&](char* error) {
    return kerastok_encode(program, sides, layout.data(), threads, allocate, outputs, error);
  });
  Object fields = own(PyDict_New());
  for (int index = 0; index < kKerastokFieldCount; ++index) {
    if (!outputs[index].data) continue;
    PyObject* type = KerastokField(index) == KerastokField::padding_mask ? bool_type : int32_type;
    Object array = outputs[index].as_array(type);
    if (PyDict_SetItemString(fields.get(), kKerastokFieldNames[index], array.get()))
      throw PythonError();
  }
  return fields;
}

// misses_seams(program) -> bool
Object misses_seams(PyObject* capsule) {
  return own(PyBool_FromLong(kerastok_misses_seams(program_of(capsule))));
}

// learn_seams(program, table)
Object learn_seams(PyObject* arguments) {
  PyObject *capsule, *data;
  if (!PyArg_ParseTuple(arguments, "OO", &capsule, &data)) throw PythonError();
  KerastokProgram* program = program_of(capsule);
  Array<uint8_t> table(data);
  without_gil([&](char* error) {
    return kerastok_learn_seams(program, table.data(), table.size(), error);
  });
  return own(Py_NewRef(Py_None));
}

// detokenize(program, ids, row_splits, skip_special) -> a list of str
Object detokenize(PyObject* arguments) {
  PyObject *capsule, *ids_object, *splits_object;
  int skip_special;
  if (!PyArg_ParseTuple(arguments, "OOOp", &capsule, &ids_object, &splits_object, &skip_special))
    throw PythonError();
  KerastokProgram* program = program_of(capsule);
  Array<int64_t> ids(ids_object), splits(splits_object);
  Output outputs[KERASTOK_ROW_SPLITS + 1];
  without_gil([&](char* error) {
    return kerastok_detokenize(program, ids.data(), ids.size(), splits.data(), splits.size(),
                               skip_special, allocate_flat<sizeof(char)>, outputs, error);
  });
  auto* bytes = static_cast<const char*>(outputs[KERASTOK_VALUES].data);
  auto* bounds = static_cast<const int64_t*>(outputs[KERASTOK_ROW_SPLITS].data);
  Object texts = own(PyList_New(splits.size() - 1));
  for (int64_t row = 0; row + 1 < splits.size(); ++row) {
    int64_t size = bounds[row + 1] - bounds[row];
    Object text = own(PyUnicode_DecodeUTF8(bytes + bounds[row], size, nullptr));
    PyList_SetItem(texts.get(), row, text.release());
  }
  return texts;
}

// to_dlpack(a contiguous array of bool, float or signed integers) -> a capsule with a copy of it
Object to_dlpack(PyObject* array) {
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_ND | PyBUF_FORMAT)) throw PythonError();
  std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&view, PyBuffer_Release);
  if (view.ndim > dlpack::kMaxRank) fail(PyExc_ValueError, "The array has too many axes.");
  dlpack::Kind kind = view.itemsize == 1 ? dlpack::kBool : dlpack::kInt;
  if (*view.format == 'f') kind = dlpack::kFloat;
  auto* tensor = dlpack::copy(view.buf, view.len, kind, view.itemsize, view.shape, view.ndim);
  if (!tensor) throw std::bad_alloc();
  return own(PyCapsule_New(tensor, "dltensor", [](PyObject* capsule) {
    // Whoever takes the tensor renames the capsule.
    if (!PyCapsule_IsValid(capsule, "dltensor")) return;
    auto* tensor = static_cast<dlpack::Tensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    tensor->release(tensor);
  }));
}

// distinct(int32 ids, a bound on them) -> (the distinct ids in order, each id's index among those)
Object distinct(PyObject* arguments) {
  PyObject* ids_object;
  unsigned bound;
  if (!PyArg_ParseTuple(arguments, "OI", &ids_object, &bound)) throw PythonError();
  Array<uint32_t> given(ids_object);
  std::vector<uint32_t> index_of(bound);
  Output found, indices;
  if (!found.allocate(sizeof(uint32_t), bound)) throw std::bad_alloc();
  const char* type;
  without_gil([&, ids = given.data(), count = given.size(), table = index_of.data()](char* error) {
    for (int64_t at = 0; at < count; ++at) {
      uint32_t id = ids[at];
      if (id >= bound) return std::strcpy(error, "An id is out of bounds."), false;
      table[id] = 1;
    }
    uint32_t size = 0;
    for (uint32_t id = 0; id < bound; ++id)
      if (table[id]) static_cast<uint32_t*>(found.data)[table[id] = size++] = id;
    found.rows = size;
    auto write = [&](auto zero) {
      auto* to = static_cast<decltype(zero)*>(indices.allocate(sizeof zero, count));
      if (!to) return std::strcpy(error, "Out of memory."), false;
      for (int64_t at = 0; at < count; ++at) to[at] = table[std::min(ids[at], bound - 1)];
      return true;
    };
    type = size <= 1 << 16 ? "uint16" : "uint32";
    return size <= 1 << 16 ? write(uint16_t()) : write(uint32_t());
  });
  Object index_type = own(PyUnicode_FromString(type));
  return own(
      PyTuple_Pack(2, found.as_array(int32_type).get(), indices.as_array(index_type.get()).get()));
}

// look_up(int32 table, uint16 indices, int32 out). An index past the table gives its last item.
Object look_up(PyObject* arguments) {
  PyObject *table_object, *indices_object, *out_object;
  if (!PyArg_ParseTuple(arguments, "OOO", &table_object, &indices_object, &out_object))
    throw PythonError();
  Array<int32_t> table(table_object), out(out_object, PyBUF_WRITABLE);
  Array<uint8_t> indices(indices_object);  // as bytes, since they need not be aligned
  if (!table.size() || indices.size() != 2 * out.size())
    fail(PyExc_ValueError, "The table is empty, or the indices don't fit the output.");
  without_gil([items = table.data(), last = size_t(table.size() - 1), from = indices.data(),
               to = const_cast<int32_t*>(out.data()), count = out.size()](char*) {
    for (int64_t at = 0; at < count; ++at)
      to[at] = items[std::min<size_t>(from[2 * at] | from[2 * at + 1] << 8, last)];
    return true;
  });
  return own(Py_NewRef(Py_None));
}

// mask(is_plain, mask_id, per_million, ids, padding_mask, word_ids, rows, length, seed)
//   -> (ids, positions, labels, weights)
Object mask(PyObject* arguments) {
  PyObject *plain_object, *ids_object, *mask_object, *words_object;
  int mask_id, per_million;
  long long rows, length, seed;
  if (!PyArg_ParseTuple(arguments, "OiiOOOLLL", &plain_object, &mask_id, &per_million, &ids_object,
                        &mask_object, &words_object, &rows, &length, &seed))
    throw PythonError();
  Array<uint8_t> is_plain(plain_object);
  Array<int32_t> ids(ids_object), words(words_object);
  Array<bool> padding_mask(mask_object);
  masking::Recipe recipe{is_plain.data(), is_plain.size(), mask_id, per_million};
  masking::Rows given{{ids.data(), ids.size()},
                      {padding_mask.data(), padding_mask.size()},
                      {words.data(), words.size()},
                      rows,
                      length};
  Output outputs[4];
  without_gil([&](char* error) {
    return masking::mask_rows(recipe, given, seed, error, [&](int output, int64_t width) {
      return outputs[output].allocate(4, rows, width);
    });
  });
  Object arrays = own(PyTuple_New(4));
  for (int index = 0; index < 4; ++index) {
    PyObject* type = index == masking::kWeights ? float32_type : int32_type;
    PyTuple_SetItem(arrays.get(), index, outputs[index].as_array(type).release());
  }
  return arrays;
}

template <Object (*kFunction)(PyObject*)>
PyObject* exposed(PyObject*, PyObject* arguments) {
  try {
    return kFunction(arguments).release();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
}

PyMethodDef methods[] = {
    {"open", exposed<open_program>, METH_O, nullptr},
    {"pack_layout", exposed<pack_layout>, METH_O, nullptr},
    {"tokenize", exposed<tokenize>, METH_VARARGS, nullptr},
    {"encode", exposed<encode>, METH_VARARGS, nullptr},
    {"misses_seams", exposed<misses_seams>, METH_O, nullptr},
    {"learn_seams", exposed<learn_seams>, METH_VARARGS, nullptr},
    {"detokenize", exposed<detokenize>, METH_VARARGS, nullptr},
    {"to_dlpack", exposed<to_dlpack>, METH_O, nullptr},
    {"distinct", exposed<distinct>, METH_VARARGS, nullptr},
    {"look_up", exposed<look_up>, METH_VARARGS, nullptr},
    {"mask", exposed<mask>, METH_VARARGS, nullptr},
    {},
};

Object make_module(PyObject*) {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernel", nullptr, -1, methods};
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(free_memory)},
                                {Py_bf_getbuffer, reinterpret_cast<void*>(lend_memory)},
                                {}};
  static PyType_Spec spec = {"kerastok.kernel.Memory", sizeof(Memory), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  Object numpy = own(PyImport_ImportModule("numpy"));
  auto dtype = [&](const char* name) {
    return own(PyObject_CallMethod(numpy.get(), "dtype", "s", name)).release();
  };
  int32_type = dtype("int32"), int64_type = dtype("int64"), bool_type = dtype("bool");
  float32_type = dtype("float32");
  ndarray = own(PyObject_GetAttrString(numpy.get(), "ndarray")).release();
  memory_type = own(PyType_FromSpec(&spec)).release();
  return own(PyModule_Create(&module));
}

}  // namespace

PyMODINIT_FUNC PyInit__kernel() { return exposed<make_module>(nullptr, nullptr); }
