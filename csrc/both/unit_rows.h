// Scales each row to a length of 1 - share:  out = (1 - share) row / sqrt(|row|² + softness).
//
// A row whose share is negative stays as it is, and has its |row|² in `squares`; the others have 0 there.
// rows, out: [size, dim]; shares (null for zeros), squares: [size].
#pragma once

#include "both/run_products.h"

namespace kgdgl {

void unit_rows(const Context& context, const float* rows, const float* shares, double softness, int64_t size,
               int64_t dim, float* out, float* squares) {
  const float soft = float(softness);
  for_each_row(context, size, dim, KG_BODY(Lanes lanes, int64_t row) {
    const float* own = rows + row * dim;
    const float square = dot(lanes, own, own, dim), share = shares ? shares[row] : 0.f;
    const float scale = share < 0 ? 1.f : (1 - share) / square_root(square + soft);
    lanes.for_columns(dim, [&](Column column) { column.set(out + row * dim, scale * column.of(own)); });
    if (lanes.first == 0) squares[row] = share < 0 ? square : 0.f;
  });
}
KG_EXPORT(unit_rows);

void unit_rows_backward(const Context& context, const float* rows, const float* shares, double softness, int64_t size,
                        int64_t dim, const float*, const float*, const float* by_out, const float* by_squares,
                        float* by_rows, float* by_shares) {
  const float soft = float(softness);
  for_each_row(context, size, dim, KG_BODY(Lanes lanes, int64_t row) {
    const float *own = rows + row * dim, *slope = by_out ? by_out + row * dim : nullptr;
    const float share = shares ? shares[row] : 0.f;
    float scale = 1, outward = by_squares ? 2 * by_squares[row] : 0.f, by_share = 0;
    if (share >= 0) {
      const float inverse = 1 / square_root(dot(lanes, own, own, dim) + soft);
      by_share = slope ? -inverse * dot(lanes, own, slope, dim) : 0.f;
      scale = (1 - share) * inverse, outward = scale * inverse * by_share;
    }
    if (by_shares && lanes.first == 0) by_shares[row] = by_share;
    lanes.for_columns(by_rows ? dim : 0, [&](Column column) {
      column.set(by_rows + row * dim, outward * column.of(own) + (slope ? scale * column.of(slope) : Real{}));
    });
  });
}
KG_EXPORT(unit_rows_backward);

}  // namespace kgdgl
