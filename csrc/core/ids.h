// Ids in either of DGL's two types.
#pragma once

#include "core/kernel.h"

namespace kgdgl {

struct Ids {
  void* data;
  bool wide;  // int64, not int32

  KG_HOST_DEVICE void set(int64_t place, int64_t id) const {
    if (wide) static_cast<int64_t*>(data)[place] = id;
    else static_cast<int32_t*>(data)[place] = int32_t(id);
  }
};

template <>
constexpr const char* kind_of<Ids>() {
  return "ids";
}

template <>
inline Ids value_of<Ids>(const Argument& argument) {
  return {argument.pointer, argument.integer != 0};
}

// Calls body with a pointer of their type for each of these, which have the same one.
template <class Body, class... Rest>
void with_id_type(Body&& body, Ids first, Rest... rest) {
  if (((rest.wide != first.wide) || ...)) throw std::invalid_argument("the kernel needs ids of one type");
  if (first.wide) body(static_cast<int64_t*>(first.data), static_cast<int64_t*>(rest.data)...);
  else body(static_cast<int32_t*>(first.data), static_cast<int32_t*>(rest.data)...);
}

}  // namespace kgdgl
