// A path state as a few vectors, and products of a tile of them with a small matrix.
#pragma once

#include <array>
#include <cmath>

#include "core/paths.h"
#include "cpu/simd.h"

#define KG_UNROLLED _Pragma("GCC unroll 8")

namespace kgdgl {

constexpr int kParts = kWidth / kLanes;
constexpr int kTile = kLanes == 16 ? 8 : kLanes == 8 ? 3 : 1;  // rows whose sums fit in the registers

// One vector type of this size would live in memory.
struct Row {
  Vec parts[kParts];

  const float* values() const { return reinterpret_cast<const float*>(parts); }
};

template <class Make>
KG_HOST_DEVICE Row row_of(Make&& make) {
  Row row;
  KG_UNROLLED for (int part = 0; part < kParts; ++part) row.parts[part] = make(part);
  return row;
}

KG_HOST_DEVICE Row row_at(const float* from) { return row_of([&](int part) { return load(from + part * kLanes); }); }

KG_HOST_DEVICE Row operator+(const Row& a, const Row& b) {
  return row_of([&](int i) { return a.parts[i] + b.parts[i]; });
}

KG_HOST_DEVICE Row operator*(const Row& a, const Row& b) {
  return row_of([&](int i) { return a.parts[i] * b.parts[i]; });
}

KG_HOST_DEVICE Row operator*(const Row& a, float b) { return row_of([&](int i) { return a.parts[i] * b; }); }

KG_HOST_DEVICE void operator+=(Row& a, const Row& b) {
  KG_UNROLLED for (int part = 0; part < kParts; ++part) a.parts[part] += b.parts[part];
}

KG_HOST_DEVICE void put(float* to, const Row& row) {
  KG_UNROLLED for (int part = 0; part < kParts; ++part) store(to + part * kLanes, row.parts[part]);
}

KG_HOST_DEVICE void put(Row& to, const Row& row) {
  KG_UNROLLED for (int part = 0; part < kParts; ++part) to.parts[part] = row.parts[part];
}

KG_HOST_DEVICE void add_to(float* to, const Row& row) { put(to, row_at(to) + row); }

// `value` where `test` is positive, and else zero.
KG_HOST_DEVICE Row where_positive(const Row& test, const Row& value) {
  return row_of([&](int i) { return test.parts[i] > 0 ? value.parts[i] : Vec{}; });
}

KG_HOST_DEVICE float sum_of(const Row& row) {
  Vec total = row.parts[0];
  KG_UNROLLED for (int part = 1; part < kParts; ++part) total += row.parts[part];
  KG_UNROLLED for (int half = kLanes / 2; half > 0; half /= 2) total += __builtin_shuffle(total, lane_numbers() ^ half);
  return total[0];
}

using Tile = Row[kTile];

// out[i] += in[i] matrix. A row's result does not depend on its place in the tile, nor on the other rows.
inline void add_products(const Tile& in, const float* matrix, Tile& out) {
  Vec sums[kTile][kParts];
  KG_UNROLLED for (int i = 0; i < kTile; ++i)
    KG_UNROLLED for (int part = 0; part < kParts; ++part) sums[i][part] = out[i].parts[part];
  _Pragma("GCC unroll 2") for (int k = 0; k < kWidth; ++k) {
    KG_UNROLLED for (int i = 0; i < kTile; ++i)
      KG_UNROLLED for (int part = 0; part < kParts; ++part)
        sums[i][part] += load(matrix + k * kWidth + part * kLanes) * in[i].values()[k];
  }
  KG_UNROLLED for (int i = 0; i < kTile; ++i)
    KG_UNROLLED for (int part = 0; part < kParts; ++part) out[i].parts[part] = sums[i][part];
}

// matrix += the sum over i of the outer product of in[i] and slopes[i].
inline void add_outer_products(const Tile& in, const Tile& slopes, float* __restrict matrix) {
  for (int k = 0; k < kWidth; ++k) {
    Row sum = row_at(matrix + k * kWidth);
    KG_UNROLLED for (int i = 0; i < kTile; ++i) sum += slopes[i] * in[i].values()[k];
    put(matrix + k * kWidth, sum);
  }
}

// What the model reads of a count n: log(1 + n) and 1 / sqrt(1 + n).
struct Count {
  float log, root;

  static Count computed(int32_t n) { return {std::log1p(float(n)), 1 / std::sqrt(1 + float(n))}; }
};

inline const std::array<Count, 1024> kSmallCounts = [] {
  std::array<Count, 1024> counts;
  for (int32_t n = 0; n < 1024; ++n) counts[n] = Count::computed(n);
  return counts;
}();

KG_HOST_DEVICE Count count_of(int32_t n) { return n < 1024 ? kSmallCounts[n] : Count::computed(n); }

}  // namespace kgdgl
