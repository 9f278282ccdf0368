// Matrix products of many rows and a layer's weights, which are few enough to stay in a core's cache.
//
// Both kernels copy their right factor into panels of a few vectors' width, and sum kRows rows of the result by one
// panel in registers. Threads take runs of rows. Nothing depends on their number.
#include <memory>

#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {
namespace {

constexpr int kRows = 6, kWidest = kLanes == 16 ? 4 : 2;  // their sums take three quarters of the registers
constexpr int64_t kDepth = 256;                           // rows that the sum over rows takes at a time

struct Strided {
  const float* values;
  int64_t row_stride, column_stride;
};

// Values that the next product will read, fetched in shares during this one.
struct Ahead {
  const float* values = nullptr;
  int64_t size = 0;

  void fetch(int64_t share, int64_t shares) const {
    const int64_t length = (size / 16 / shares + 1) * 16, end = std::min(size, (share + 1) * length);
    for (int64_t at = share * length; at < end; at += 16) __builtin_prefetch(values + at, 0, 2);
  }
};

// Sets or adds to out [rows <= kRows, columns], from left [rows, depth] and a panel [depth, vectors].
template <int vectors>
void multiply_tile(Strided left, int64_t rows, int64_t depth, const Vec* panel, bool adds, float* out, int64_t stride,
                   int64_t columns) {
  const float* lines[kRows];
  for (int row = 0; row < kRows; ++row) {
    const int64_t real = std::min<int64_t>(row, rows - 1);
    lines[row] = left.values + real * left.row_stride;
    for (int v = 0; v < vectors; ++v) __builtin_prefetch(out + real * stride + v * kLanes, 1);
  }
  Vec sums[kRows][vectors] = {};
  for (int64_t k = 0, at = 0; k < depth; ++k, at += left.column_stride, panel += vectors)
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row)
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) sums[row][v] += lines[row][at] * panel[v];
  const int last = int(columns - (vectors - 1) * kLanes);
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    if (row >= rows) break;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) {
      float* to = out + row * stride + v * kLanes;
      const int count = v == vectors - 1 ? last : kLanes;
      store(to, adds ? sums[row][v] + load(to, count) : sums[row][v], count);
    }
  }
}

// A right factor of [depth, columns], cut into panels of nearly equal width.
struct Panels {
  int64_t depth, columns, vectors = (columns + kLanes - 1) / kLanes, count = (vectors + kWidest - 1) / kWidest;
  std::unique_ptr<Vec[]> values{new Vec[depth * vectors]};

  int64_t start(int64_t panel) const { return vectors * panel / count; }

  void fill(const float* right, int64_t rows) {
    depth = rows;
    Vec* to = values.get();
    for (int64_t panel = 0; panel < count; ++panel)
      for (int64_t k = 0, first = start(panel) * kLanes, end = start(panel + 1) * kLanes; k < depth; ++k)
        for (int64_t at = first; at < end; at += kLanes)
          *to++ = load(right + k * columns + at, int(std::min<int64_t>(kLanes, columns - at)));
  }

  // Sets or adds to out [rows, columns] the product of left [rows, depth] and these.
  void multiply(Strided left, int64_t rows, bool adds, float* out, Ahead next_left, Ahead next_right = {}) const {
    constexpr decltype(&multiply_tile<1>) kTiles[] = {multiply_tile<1>, multiply_tile<2>, multiply_tile<kWidest - 1>,
                                                      multiply_tile<kWidest>};
    const int64_t tiles = (rows + kRows - 1) / kRows * count;
    for (int64_t row = 0, tile = 0; row < rows; row += kRows, left.values += kRows * left.row_stride)
      for (int64_t panel = 0; panel < count; ++panel, ++tile) {
        const int64_t first = start(panel), width = start(panel + 1) - first, at = first * kLanes;
        next_left.fetch(tile, tiles), next_right.fetch(tile, tiles);
        kTiles[width - 1](left, rows - row, depth, values.get() + first * depth, adds, out + row * columns + at, columns,
                          std::min(width * kLanes, columns - at));
      }
  }
};

}  // namespace

// out [rows, columns] = left [rows, depth] times right [depth, columns].
void tall_product(const Context& context, const float* left, const float* right, int64_t rows, int64_t depth,
                  int64_t columns, float* out) {
  Panels panels{depth, columns};
  panels.fill(right, depth);
  prefer_huge_pages(out, rows * columns);
  parallel_for(context, rows, 16 * kRows, [&](int64_t begin, int64_t end) {
    panels.multiply({left + begin * depth, depth, 1}, end - begin, false, out + begin * columns,
                    {left + end * depth, std::min(rows - end, end - begin) * depth});
  });
}
KG_EXPORT(tall_product);

// out [width, columns] = the transpose of left [rows, width] times right [rows, columns], for at least one row.
// The rows are dealt into parts, whose products are then added in order.
void tall_gradient(const Context& context, const float* left, const float* right, int64_t rows, int64_t width,
                   int64_t columns, float* out) {
  const int64_t parts = std::clamp<int64_t>(rows / 2048 * 2, rows < 2 * kDepth ? 1 : 2, 64), size = width * columns;
  const std::unique_ptr<float[]> shares(new float[parts * size]);
  parallel_for(context, parts, 1, [&](int64_t part, int64_t) {
    Panels panels{kDepth, columns};
    const int64_t begin = rows * part / parts, end = rows * (part + 1) / parts;
    for (int64_t row = begin; row < end; row += kDepth) {
      const int64_t next = std::min(end, row + kDepth), ahead = std::min(end - next, kDepth);
      panels.fill(right + row * columns, next - row);
      panels.multiply({left + row * width, 1, width}, width, row > begin, shares.get() + part * size,
                      {left + next * width, ahead * width}, {right + next * columns, ahead * columns});
    }
  });
  parallel_for(context, size, 1 << 13, [&](int64_t begin, int64_t end) {
    for_each_vector(end - begin, [&](int64_t at, int count) {
      Vec sum{};
      for (int64_t part = 0; part < parts; ++part) sum += load(shares.get() + part * size + begin + at, count);
      store(out + begin + at, sum, count);
    });
  });
}
KG_EXPORT(tall_gradient);

}  // namespace kgdgl
