// How two vectors make a message, for both devices.
//
// A functor takes two neighbouring values of each vector at a time, as floats or as vectors of floats.
// Circular correlation runs on spectra, where the two are one frequency's real and imaginary parts.
// ForNode composes a message's gradient with its relation, and ForRelation composes it with its node.
#pragma once

#include "core/kernel.h"

namespace kgdgl {

template <class T>
struct Pair {
  T even, odd;
};

struct First {
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T>) { return a; }
};

struct NegatedFirst {
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T>) { return {-a.even, -a.odd}; }
};

// a b
struct Convolution {
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) {
    return {a.even * b.even - a.odd * b.odd, a.even * b.odd + a.odd * b.even};
  }
};

struct Difference {
  using ForNode = First;
  using ForRelation = NegatedFirst;
  static constexpr bool kComplex = false, kBilinear = false;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) { return {a.even - b.even, a.odd - b.odd}; }
};

struct Product {
  using ForNode = Product;
  using ForRelation = Product;
  static constexpr bool kComplex = false, kBilinear = true;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) { return {a.even * b.even, a.odd * b.odd}; }
};

// conj(a) b
struct Correlation {
  using ForNode = Correlation;
  using ForRelation = Convolution;
  static constexpr bool kComplex = true, kBilinear = true;
  template <class T>
  static KG_HOST_DEVICE Pair<T> of(Pair<T> a, Pair<T> b) {
    return {a.even * b.even + a.odd * b.odd, a.even * b.odd - a.odd * b.even};
  }
};

// Calls body(functor) for a number of kgdgl.ops.composition.Composition.
template <class Body>
void with_composition(int64_t number, Body&& body) {
  switch (number) {
    case 0: return body(Difference{});
    case 1: return body(Product{});
    case 2: return body(Correlation{});
    default: throw std::invalid_argument("unknown composition");
  }
}

// What a message is multiplied by: its own weight, its target's scale and, if symmetric, its source's.
struct MessageWeights {
  const float *given, *scales;  // [messages] and [sources], or null
  bool symmetric;

  KG_HOST_DEVICE float of_message(const int32_t* number) const { return given ? given[*number] : 1.f; }
  KG_HOST_DEVICE float of_target(int64_t node) const { return scales ? scales[node] : 1.f; }
  KG_HOST_DEVICE float of_source(int64_t node) const { return symmetric ? scales[node] : 1.f; }
};

// A target's sums are those of its forward and inverse messages, which are slots 2v and 2v + 1. With loops, a third
// follows them: the target composed with the last relation.
KG_HOST_DEVICE int64_t row_of_slot(int64_t slot, bool loops) { return loops ? slot + slot / 2 : slot; }

KG_HOST_DEVICE int64_t row_of_loop(int64_t target) { return 3 * target + 2; }

}  // namespace kgdgl
