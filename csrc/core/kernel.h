// How a kernel is declared, on either device.
//
// A kernel is a function of a Context and then only pointers, Floats, int64_t, double and bool. It
// includes no torch header, and Python allocates its outputs. KG_EXPORT(name) after the definition
// adds it to the module, with a signature that Python checks every argument against.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __CUDACC__
#define KG_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define KG_HOST_DEVICE inline __attribute__((always_inline))
#endif

namespace kgdgl {

struct Context {
  int threads;   // CPU only
  int device;    // CUDA only
  void* stream;  // CUDA only
};

enum class Precision { f32, f16, bf16 };

// A tensor in any of the three precisions.
struct Floats {
  void* data;
  Precision precision;

  float* f32() const {
    if (data && precision != Precision::f32) throw std::invalid_argument("the kernel needs float32");
    return static_cast<float*>(data);
  }
};

struct Argument {
  void* pointer = nullptr;
  int64_t integer = 0;
  double real = 0;
};

struct Kernel {
  const char* name;
  std::vector<const char*> signature;
  void (*call)(const Context&, const Argument*);
};

inline std::vector<Kernel>& kernels() {
  static std::vector<Kernel> exported;
  return exported;
}

// A tensor's kind is the name of its torch dtype.
template <class T>
constexpr const char* kind_of() {
  using Element = std::remove_const_t<std::remove_pointer_t<T>>;
  if constexpr (std::is_same_v<T, Floats>) return "floats";
  else if constexpr (std::is_same_v<T, double>) return "real";
  else if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, bool>) return "integer";
  else if constexpr (std::is_pointer_v<T> && std::is_same_v<Element, float>) return "float32";
  else if constexpr (std::is_pointer_v<T> && std::is_same_v<Element, int32_t>) return "int32";
  else if constexpr (std::is_pointer_v<T> && std::is_same_v<Element, int64_t>) return "int64";
  else if constexpr (std::is_pointer_v<T> && std::is_same_v<Element, uint8_t>) return "uint8";
  else static_assert(sizeof(T) == 0, "a kernel cannot take this type");
}

template <class T>
T value_of(const Argument& argument) {
  if constexpr (std::is_same_v<T, Floats>) return {argument.pointer, Precision(argument.integer)};
  else if constexpr (std::is_pointer_v<T>) return static_cast<T>(argument.pointer);
  else if constexpr (std::is_same_v<T, double>) return argument.real;
  else return static_cast<T>(argument.integer);
}

template <auto function, class... Parameters, size_t... position>
void call_with(const Context& context, const Argument* arguments, std::index_sequence<position...>) {
  function(context, value_of<Parameters>(arguments[position])...);
}

template <auto function, class... Parameters>
bool export_kernel(const char* name, void (*)(const Context&, Parameters...)) {
  auto call = [](const Context& context, const Argument* arguments) {
    call_with<function, Parameters...>(context, arguments, std::index_sequence_for<Parameters...>{});
  };
  kernels().push_back({name, {kind_of<Parameters>()...}, call});
  return true;
}

}  // namespace kgdgl

#define KG_EXPORT(name) \
  [[maybe_unused]] static const bool name##_exported = ::kgdgl::export_kernel<name>(#name, name)
