// How two vectors make a message, for both devices.
//
// A functor takes two neighbouring values of each vector at a time, as floats or as vectors of floats.
// Circular correlation runs on spectra, where the two are one frequency's real and imaginary parts.
// The last three functors are derivatives of the first three, so one kernel serves both passes.
#pragma once

#include "core/kernel.h"

namespace kgdgl {

template <class T>
struct Pair {
  T even, odd;
};

struct Difference {
  static constexpr bool kComplex = false;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) { return {a.even - b.even, a.odd - b.odd}; }
};

struct Product {
  static constexpr bool kComplex = false;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) { return {a.even * b.even, a.odd * b.odd}; }
};

// conj(a) b
struct Correlation {
  static constexpr bool kComplex = true;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) {
    return {a.even * b.even + a.odd * b.odd, a.even * b.odd - a.odd * b.even};
  }
};

// a b
struct Convolution {
  static constexpr bool kComplex = true;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) {
    return {a.even * b.even - a.odd * b.odd, a.even * b.odd + a.odd * b.even};
  }
};

struct First {
  static constexpr bool kComplex = false;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T>) { return a; }
};

struct NegatedFirst {
  static constexpr bool kComplex = false;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T>) { return {-a.even, -a.odd}; }
};

// Calls body(functor) for a number of kgdgl.ops.composition.Composition.
template <class Body>
void with_composition(int64_t number, Body&& body) {
  switch (number) {
    case 0: return body(Difference{});
    case 1: return body(Product{});
    case 2: return body(Correlation{});
    case 3: return body(Convolution{});
    case 4: return body(First{});
    case 5: return body(NegatedFirst{});
    default: throw std::invalid_argument("unknown composition");
  }
}

}  // namespace kgdgl
