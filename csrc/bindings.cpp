// The Python face of one back end: every kernel that KG_EXPORT added to the module. setup.py gives it its name.
//
// Each instruction set is a module of its own, so that no wider instruction can reach a processor
// that lacks it through a function that the linker merged.
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/kernel.h"

namespace py = pybind11;

namespace kgdgl {
namespace {

// What a call needs from torch and from Python; kgdgl/ops/backends.py says what each is.
struct Host {
  py::object threads, current_device, current_stream, on_device, refuse;
  pid_t first_process;
  py::dict dtypes;
  py::object dtype = name("dtype"), device = name("device"), is_cpu = name("is_cpu"), is_cuda = name("is_cuda"),
             get_device = name("get_device"), is_contiguous = name("is_contiguous"), data_ptr = name("data_ptr");

  static py::object name(const char* text) { return py::reinterpret_steal<py::object>(PyUnicode_InternFromString(text)); }
};

py::object taken(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

py::object attribute(py::handle value, py::handle name) { return taken(PyObject_GetAttr(value.ptr(), name.ptr())); }

py::object method(py::handle value, py::handle name) { return taken(PyObject_CallMethodNoArgs(value.ptr(), name.ptr())); }

bool yes(const py::object& answer) { return answer.ptr() == Py_True; }

// A kernel as a Python function, which checks each tensor's type, device and layout, but not its shape.
class Function {
 public:
  Function(const Kernel& kernel, const Host& host) : kernel_(kernel), host_(host) {
    for (const char* kind : kernel.signature) {
      Parameter& parameter = parameters_.emplace_back();
      parameter.real = !std::strcmp(kind, "real");
      if (host.dtypes.contains(kind))
        for (py::handle dtype : host.dtypes[kind]) parameter.dtypes.push_back(dtype.ptr());
    }
  }

  void operator()(const py::args& values) const {
    if (values.size() != parameters_.size())
      throw std::runtime_error(std::string(kernel_.name) + " was given the wrong number of arguments.");
    std::vector<Argument> arguments(parameters_.size());
    py::handle first;  // the tensor whose device the others must share
    bool on_cpu = true;
    for (size_t place = 0; place < arguments.size(); ++place) {
      const Parameter& parameter = parameters_[place];
      const py::handle value = PyTuple_GET_ITEM(values.ptr(), place);
      if (parameter.real) {
        arguments[place].real = value.cast<double>();
      } else if (parameter.dtypes.empty()) {
        arguments[place].integer = value.cast<int64_t>();
      } else if (!value.is_none()) {
        if (!first) on_cpu = yes(attribute(first = value, host_.is_cpu));
        if (!read(value, parameter, arguments[place]) || !(value.is(first) || beside(value, first, on_cpu)))
          host_.refuse(kernel_.name, kernel_.signature[place], value, first);
      }
    }
    if (on_cpu || !yes(attribute(first, host_.is_cuda))) return run({threads(), 0, nullptr}, arguments);
    const py::object device = method(first, host_.get_device);
    if (!host_.current_device().equal(device)) return void(host_.on_device(device, py::cpp_function(*this), values));
    run({1, device.cast<int>(), reinterpret_cast<void*>(host_.current_stream(device).cast<uintptr_t>())}, arguments);
  }

 private:
  struct Parameter {
    bool real;
    std::vector<PyObject*> dtypes;  // none for a number
  };

  // A tensor's address, and which of the parameter's types it has. False if it does not fit.
  bool read(py::handle tensor, const Parameter& parameter, Argument& argument) const {
    const auto& dtypes = parameter.dtypes;
    argument.integer = std::find(dtypes.begin(), dtypes.end(), attribute(tensor, host_.dtype).ptr()) - dtypes.begin();
    if (size_t(argument.integer) == dtypes.size() || !yes(method(tensor, host_.is_contiguous))) return false;
    argument.pointer = reinterpret_cast<void*>(method(tensor, host_.data_ptr).cast<uintptr_t>());
    return true;
  }

  bool beside(py::handle tensor, py::handle first, bool on_cpu) const {
    if (on_cpu) return yes(attribute(tensor, host_.is_cpu));
    return attribute(tensor, host_.device).equal(attribute(first, host_.device));
  }

  // OpenMP's threads do not survive a fork, and waiting for them would hang.
  int threads() const {
    const int wanted = taken(PyObject_CallNoArgs(host_.threads.ptr())).cast<int>();
    return wanted > 1 && getpid() == host_.first_process ? wanted : 1;
  }

  void run(const Context& context, const std::vector<Argument>& arguments) const {
    py::gil_scoped_release unlocked;
    kernel_.call(context, arguments.data());
  }

  const Kernel& kernel_;
  const Host& host_;
  std::vector<Parameter> parameters_;
};

// Each kernel's signature and function, by name.
py::dict functions(const py::object& given) {
  // It is never freed: a function may outlive the module.
  const Host& host = *new Host{given.attr("threads"),   given.attr("current_device"), given.attr("current_stream"),
                               given.attr("on_device"), given.attr("refuse"), given.attr("first_process").cast<pid_t>(),
                               given.attr("dtypes")};
  py::dict found;
  for (const Kernel& kernel : kernels()) {
    py::list signature;
    for (const char* kind : kernel.signature) signature.append(kind);
    found[kernel.name] = py::make_tuple(signature, py::cpp_function(Function(kernel, host)));
  }
  return found;
}

// What this processor can run, narrowest first.
py::list instruction_sets() {
  py::list found;
  found.append("baseline");
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return found;
  found.append("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    found.append("avx512");
#endif
  return found;
}

bool on_amd() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace
}  // namespace kgdgl

PYBIND11_MODULE(_kernels, module) {
  module.def("functions", kgdgl::functions);
  module.def("instruction_sets", kgdgl::instruction_sets);
  module.attr("on_amd") = kgdgl::on_amd();
}
