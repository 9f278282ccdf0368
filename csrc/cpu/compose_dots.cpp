// out[order[j]] = grad[row of j] · φ(first[pairs[j, 0]], second[pairs[j, 1]]): the gradient of the
// weights of compose_rows.
//
// first, second: [*, width]; grad: [rows, width]; out: [size]. Threads take equal runs of entries.
#include "cpu/pairs.h"
#include "cpu/parallel.h"

namespace kgdgl {
namespace {

template <class Op, class T>
float composed_dot(const T* grad, const T* first, const T* second, int64_t width) {
  Vec evens{}, odds{};
  auto add = [&](int64_t at, int count) __attribute__((always_inline)) {
    const auto message = Op::of(load_pair<Op::kComplex>(first + at, count),
                                load_pair<Op::kComplex>(second + at, count));
    const auto slope = load_pair<Op::kComplex>(grad + at, count);
    evens += slope.even * message.even;
    odds += slope.odd * message.odd;
  };
  int64_t at = 0;
  for (; at + kSpan <= width; at += kSpan) add(at, kSpan);
  if (at < width) add(at, int(width - at));
  return sum_of(evens + odds);
}

}  // namespace

void compose_dots(const Context& context, int64_t composition, Floats first, Floats second, Floats grad,
                  const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows, int64_t size,
                  int64_t width, float* out) {
  with_element([&](auto element) {
    using T = decltype(element);
    auto row_of = [&](Floats matrix, int64_t row) { return static_cast<const T*>(matrix.data) + row * width; };
    float (*dot_of)(const T*, const T*, const T*, int64_t) = nullptr;
    with_composition(composition, [&](auto op) { dot_of = composed_dot<decltype(op), T>; });
    parallel_for(context, size, 8 * rows_per_run(width), [&](int64_t begin, int64_t end) {
      int64_t row = std::upper_bound(offsets, offsets + rows, begin) - offsets - 1;
      for (int64_t j = begin; j < end; ++j) {
        while (offsets[row + 1] <= j) ++row;
        out[order[j]] = dot_of(row_of(grad, row), row_of(first, pairs[2 * j]), row_of(second, pairs[2 * j + 1]), width);
      }
    });
  }, first, second, grad);
}
KG_EXPORT(compose_dots);

}  // namespace kgdgl
