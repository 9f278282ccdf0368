// Four neighbouring values of a row, which a thread moves in one access and computes on in float32.
//
// At the end of a row, or where odd widths leave it unaligned, they move one by one instead.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "cuda/launch.h"

namespace kgdgl {

constexpr int kQuad = 4;
constexpr int kInFlight = 4;  // loads that a thread issues before it uses the first

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

__device__ inline float widened(float value) { return value; }
__device__ inline float widened(Float16 value) { return __half2float(__ushort_as_half(value.bits)); }
__device__ inline float widened(BFloat16 value) { return __uint_as_float(unsigned(value.bits) << 16); }

__device__ inline void assign(float& to, float value) { to = value; }
__device__ inline void assign(Float16& to, float value) { to.bits = __half_as_ushort(__float2half(value)); }
__device__ inline void assign(BFloat16& to, float value) { to.bits = __bfloat16_as_ushort(__float2bfloat16(value)); }

// Calls body(element) with a value of the type that all the tensors hold.
template <class Body>
void with_element(std::initializer_list<Floats> tensors, Body&& body) {
  const Precision precision = tensors.begin()->precision;
  for (const Floats& tensor : tensors)
    if (tensor.precision != precision) throw std::invalid_argument("the kernel needs one precision throughout");
  if (precision == Precision::f32) return body(float{});
  return precision == Precision::f16 ? body(Float16{}) : body(BFloat16{});
}

struct Quad {
  float values[kQuad] = {};

  __device__ void add(float weight, const Quad& other) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) values[i] += weight * other.values[i];
  }

  __device__ float dot(const Quad& other) const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) sum += values[i] * other.values[i];
    return sum;
  }
};

// A quad as it lies in memory. Unpacking waits for the load, so a loop loads several before it unpacks one.
template <class T>
struct alignas(kQuad * sizeof(T)) Packed {
  uint32_t words[sizeof(T)];

  __device__ Quad unpacked() const {
    T elements[kQuad];
    memcpy(elements, words, sizeof(words));
    Quad quad;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) quad.values[i] = widened(elements[i]);
    return quad;
  }
};

template <class T>
__device__ bool moves_whole(const T* address, int64_t left) {
  return left >= kQuad && reinterpret_cast<uintptr_t>(address) % sizeof(Packed<T>) == 0;
}

// `left` is how many values the row has from here on. Those past its end read as zero.
template <class T>
__device__ Packed<T> load_quad(const T* from, int64_t left) {
  if (moves_whole(from, left)) return *reinterpret_cast<const Packed<T>*>(from);
  T elements[kQuad];
#pragma unroll
  for (int i = 0; i < kQuad; ++i) elements[i] = i < left ? from[i] : T{};
  Packed<T> packed;
  memcpy(packed.words, elements, sizeof(packed));
  return packed;
}

// For shared memory, whose layout keeps every quad aligned.
__device__ inline Quad shared_quad(const float* from) {
  const float4 quad = *reinterpret_cast<const float4*>(from);
  return {{quad.x, quad.y, quad.z, quad.w}};
}

// Σ weight(i) load(i) over [begin, end), in order, where load(i) gives something that can be unpacked.
template <class Load, class Weight>
__device__ Quad weighted_sum(int64_t begin, int64_t end, Load&& load, Weight&& weight) {
  Quad sum;
  for (int64_t next = begin; next < end; next += kInFlight) {
    decltype(load(next)) terms[kInFlight] = {};
    float weights[kInFlight] = {};
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      if (next + i >= end) continue;
      terms[i] = load(next + i);
      weights[i] = weight(next + i);
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      if (weights[i] != 0) sum.add(weights[i], terms[i].unpacked());
  }
  return sum;
}

template <class Load>
__device__ Quad sum_quads(int64_t begin, int64_t end, Load&& load) {
  return weighted_sum(begin, end, load, [](int64_t) { return 1.f; });
}

template <class T>
__device__ void store_quad(T* to, int64_t left, const Quad& quad) {
  T elements[kQuad];
#pragma unroll
  for (int i = 0; i < kQuad; ++i) assign(elements[i], quad.values[i]);
  if (moves_whole(to, left)) {
    Packed<T> packed;
    memcpy(packed.words, elements, sizeof(packed));
    *reinterpret_cast<Packed<T>*>(to) = packed;
    return;
  }
#pragma unroll
  for (int i = 0; i < kQuad; ++i)
    if (i < left) to[i] = elements[i];
}

}  // namespace kgdgl
