// Loading two vectors' worth of a row as the Pair that a composition takes, and storing it back.
//
// Splitting bfloat16 into even and odd values costs less than widening them in order. Floats are split
// only where the composition is complex; otherwise the two halves serve as well.
#pragma once

#include "core/composition.h"
#include "cpu/simd.h"

namespace kgdgl {

constexpr int kSpan = 2 * kLanes;

KG_HOST_DEVICE Pair<Vec> operator+(Pair<Vec> a, Pair<Vec> b) { return {a.even + b.even, a.odd + b.odd}; }

KG_HOST_DEVICE Pair<Vec> operator*(float factor, Pair<Vec> a) { return {factor * a.even, factor * a.odd}; }

// The first `count` values; the others are zero.
template <bool complex>
KG_HOST_DEVICE Pair<Vec> load_pair(const float* from, int count = kSpan) {
  const Vec low = load(from, count < kLanes ? count : kLanes);
  const Vec high = count > kLanes ? load(from + kLanes, count - kLanes) : Vec{};
  if constexpr (!complex) return {low, high};
  const IntVec evens = 2 * lane_numbers();
  return {__builtin_shuffle(low, high, evens), __builtin_shuffle(low, high, evens + 1)};
}

template <bool complex>
KG_HOST_DEVICE Pair<Vec> load_pair(const BFloat16* from, int count = kSpan) {
  BitVec bits{};
  std::memcpy(&bits, from, sizeof(BFloat16) * count);
  return {Vec(bits << 16), Vec(bits & 0xffff0000u)};
}

// Stores kSpan floats in their row's order, for a pair that was loaded from elements of type T.
template <bool complex, class T>
KG_HOST_DEVICE void store_pair(float* to, Pair<Vec> pair) {
  if constexpr (complex || std::is_same_v<T, BFloat16>) {
    const IntVec zip = lane_numbers() / 2 + lane_numbers() % 2 * kLanes;
    pair = {__builtin_shuffle(pair.even, pair.odd, zip), __builtin_shuffle(pair.even, pair.odd, zip + kLanes / 2)};
  }
  store(to, pair.even);
  store(to + kLanes, pair.odd);
}

// Calls body(element) with a value of the type that all the tensors hold.
template <class Body, class... Others>
void with_element(Body&& body, Floats first, Others... others) {
  if (((others.precision != first.precision) || ...) || first.precision == Precision::f16)
    throw std::invalid_argument("the kernel needs float32 or bfloat16 throughout");
  first.precision == Precision::f32 ? body(float{}) : body(BFloat16{});
}

}  // namespace kgdgl
