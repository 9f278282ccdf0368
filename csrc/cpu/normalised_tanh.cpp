// out = tanh of the batch norm of values [rows, width], in two passes, and its gradients, in two more.
//
// weight, bias, mean, variance and their like: [width]. Threads take runs of rows. The first pass gives each run two
// sums for each column, and these are added in order, in double precision.
#include <cmath>

#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {
namespace {

constexpr int64_t kRun = 128;

// Calls body(place in a matrix, column, lanes) over some rows.
template <class Body>
KG_HOST_DEVICE void for_each_cell(int64_t begin, int64_t end, int64_t width, Body&& body) {
  for (int64_t row = begin; row < end; ++row)
    for_each_vector(width, [&](int64_t at, int count) __attribute__((always_inline)) { body(row * width + at, at, count); });
}

KG_HOST_DEVICE void add(float* sums, Vec values, int count) { store(sums, load(sums, count) + values, count); }

// [runs, 2, width], from zeros and then body(begin, end, the run's first sums, its second).
template <class Body>
std::vector<float> run_sums(const Context& context, int64_t rows, int64_t width, Body&& body) {
  std::vector<float> sums((rows + kRun - 1) / kRun * 2 * width);
  parallel_for(context, rows, kRun, [&](int64_t begin, int64_t end) {
    float* first = sums.data() + begin / kRun * 2 * width;
    body(begin, end, first, first + width);
  });
  return sums;
}

}  // namespace

// Also gives each column's mean, and its variance without Bessel's correction.
void normalised_tanh(const Context& context, const float* values, const float* weight, const float* bias, int64_t rows,
                     int64_t width, double epsilon, float* out, float* mean, float* variance) {
  // A run's mean, and its squares about that, so that a large mean costs no precision.
  const auto sums = run_sums(context, rows, width, [&](int64_t begin, int64_t end, float* means, float* squares) {
    for_each_cell(begin, end, width, [&](int64_t cell, int64_t at, int n) { add(means + at, load(values + cell, n), n); });
    for (int64_t at = 0; at < width; ++at) means[at] /= end - begin;
    for_each_cell(begin, end, width, [&](int64_t cell, int64_t at, int n) {
      const Vec centred = load(values + cell, n) - load(means + at, n);
      add(squares + at, centred * centred, n);
    });
  });
  std::vector<float> scale(width);
  for (int64_t at = 0; at < width; ++at) {
    double shifts = 0, squares = 0;
    for (int64_t row = 0, place = at; row < rows; row += kRun, place += 2 * width) {
      const double count = std::min(kRun, rows - row), shift = double(sums[place]) - sums[at];
      shifts += count * shift, squares += sums[place + width] + count * shift * shift;
    }
    mean[at] = sums[at] + shifts / rows, variance[at] = (squares - shifts * shifts / rows) / rows;
    scale[at] = weight[at] / std::sqrt(variance[at] + epsilon);
  }
  prefer_huge_pages(out, rows * width);
  parallel_for(context, rows, kRun, [&](int64_t begin, int64_t end) __attribute__((flatten)) {
    for_each_cell(begin, end, width, [&](int64_t cell, int64_t at, int n) {
      Vec x[] = {(load(values + cell, n) - load(mean + at, n)) * load(scale.data() + at, n) + load(bias + at, n)};
      take_tanh(x);
      store(out + cell, x[0], n);
    });
  });
}
KG_EXPORT(normalised_tanh);

void normalised_tanh_backward(const Context& context, const float* grad, const float* values, const float* weight,
                              const float* out, const float* mean, const float* variance, int64_t rows, int64_t width,
                              double epsilon, float* value_grads, float* weight_grads, float* bias_grads) {
  auto slope = [=](int64_t cell, int n) { return load(grad + cell, n) * (1.f - load(out + cell, n) * load(out + cell, n)); };
  auto centred = [=](int64_t cell, int64_t at, int n) { return load(values + cell, n) - load(mean + at, n); };
  const auto sums = run_sums(context, rows, width, [&](int64_t begin, int64_t end, float* slopes, float* products) {
    for_each_cell(begin, end, width, [&](int64_t cell, int64_t at, int n) {
      const Vec own = slope(cell, n);
      add(slopes + at, own, n), add(products + at, own * centred(cell, at, n), n);
    });
  });
  std::vector<float> scale(width), shift(width), tilt(width);
  for (int64_t at = 0; at < width; ++at) {
    double slopes = 0, products = 0;
    for (size_t place = at; place < sums.size(); place += 2 * width) slopes += sums[place], products += sums[place + width];
    const double inverse = 1 / std::sqrt(variance[at] + epsilon);
    bias_grads[at] = slopes, weight_grads[at] = products * inverse;
    scale[at] = weight[at] * inverse, shift[at] = slopes / rows, tilt[at] = products * inverse * inverse / rows;
  }
  prefer_huge_pages(value_grads, rows * width);
  parallel_for(context, rows, kRun, [&](int64_t begin, int64_t end) {
    for_each_cell(begin, end, width, [&](int64_t cell, int64_t at, int n) {
      const Vec rest = slope(cell, n) - load(shift.data() + at, n) - centred(cell, at, n) * load(tilt.data() + at, n);
      store(value_grads + cell, rest * load(scale.data() + at, n), n);
    });
  });
}
KG_EXPORT(normalised_tanh_backward);

}  // namespace kgdgl
