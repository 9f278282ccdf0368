// out = tanh of the batch norm of values [rows, width], and its gradients. Define tanh_of(Real) and will_fill first.
//
// real: [rows], or null for all, marks the rows that count in the statistics. weight, bias: [width]. moments: [3, width],
// each column's mean, its variance, and that with Bessel's correction. Each way has three passes. The first gives each
// run of rows its count and two sums for each column, in sums [runs, 3, width]. The second adds those up in order, in
// double precision, and leaves the columns' factors in the first run's place. The third goes over the rows again.
#pragma once

namespace kgdgl {
namespace {

struct Run {
  const uint8_t* real;
  int64_t begin, end;

  KG_DEVICE Run(const uint8_t* real, int64_t number, int64_t run, int64_t rows)
      : real(real), begin(number * run), end(begin + run < rows ? begin + run : rows) {}

  template <class Body>
  KG_DEVICE void for_real_rows(Body&& body) const {
    for (int64_t row = begin; row < end; ++row)
      if (!real || real[row]) body(row);
  }

  KG_DEVICE float count() const {
    int64_t count = 0;
    for_real_rows([&](int64_t) { ++count; });
    return float(count);
  }
};

// The gradient before the tanh.
KG_DEVICE Real slope_of(Column column, const float* grad, const float* out) {
  const Real value = column.of(out);
  return column.of(grad) * (1.f - value * value);
}

}  // namespace

void normalised_tanh(const Context& context, const float* values, const uint8_t* real, const float* weight,
                     const float* bias, int64_t rows, int64_t width, double epsilon, int64_t run, float* sums,
                     float* out, float* moments) {
  const int64_t runs = (rows + run - 1) / run;
  // A run's mean, and its squares about that, so that a large mean costs no precision.
  for_each_row(context, runs, run * width, KG_BODY(Lanes lanes, int64_t number) {
    const Run own(real, number, run, rows);
    const float count = own.count();
    float* to = sums + 3 * number * width;
    lanes.for_columns(width, [&](Column column) {
      Real mean{}, squares{};
      own.for_real_rows([&](int64_t row) { mean += column.of(values + row * width); });
      mean /= fmaxf(count, 1);
      own.for_real_rows([&](int64_t row) {
        const Real centred = column.of(values + row * width) - mean;
        squares += centred * centred;
      });
      column.set(to, splat(count)), column.set(to + width, mean), column.set(to + 2 * width, squares);
    });
  });
  for_each_item(context, width, 1, runs, KG_BODY(int64_t, int64_t at) {
    double count = 0, shifts = 0, squares = 0;
    const double origin = sums[width + at];
    for (const float* from = sums + at; from < sums + 3 * runs * width; from += 3 * width) {
      const double shift = from[width] - origin;
      count += *from, shifts += *from * shift, squares += from[2 * width] + *from * shift * shift;
    }
    squares = fmax(squares - shifts * shifts / count, 0.);
    moments[at] = float(origin + shifts / count), moments[width + at] = float(squares / count);
    moments[2 * width + at] = float(squares / fmax(count - 1, 1.));
    sums[at] = float(weight[at] / sqrt(squares / count + epsilon));
  });
  will_fill(out, rows * width);
  for_each_row(context, rows, width, KG_BODY(Lanes lanes, int64_t row) {
    lanes.for_columns(width, [&](Column column) {
      const Real centred = column.of(values + row * width) - column.of(moments);
      column.set(out + row * width, tanh_of(centred * column.of(sums) + column.of(bias)));
    });
  });
}
KG_EXPORT(normalised_tanh);

// Every row's result depends on the statistics, so the sums are over all; only the real rows move the statistics.
void normalised_tanh_backward(const Context& context, const float* grad, const float* values, const uint8_t* real,
                              const float* weight, const float* out, const float* moments, int64_t rows, int64_t width,
                              double epsilon, int64_t run, float* sums, float* by_values, float* by_weight,
                              float* by_bias) {
  const int64_t runs = (rows + run - 1) / run;
  for_each_row(context, runs, run * width, KG_BODY(Lanes lanes, int64_t number) {
    const Run own(real, number, run, rows);
    const float count = own.count();
    float* to = sums + 3 * number * width;
    lanes.for_columns(width, [&](Column column) {
      Real slopes{}, products{};
      for (int64_t at = own.begin * width; at < own.end * width; at += width) {
        const Real slope = slope_of(column, grad + at, out + at);
        slopes += slope, products += slope * (column.of(values + at) - column.of(moments));
      }
      column.set(to, splat(count)), column.set(to + width, slopes), column.set(to + 2 * width, products);
    });
  });
  for_each_item(context, width, 1, runs, KG_BODY(int64_t, int64_t at) {
    double count = 0, slopes = 0, products = 0;
    for (const float* from = sums + at; from < sums + 3 * runs * width; from += 3 * width)
      count += *from, slopes += from[width], products += from[2 * width];
    const double inverse = 1 / sqrt(moments[width + at] + epsilon);
    by_bias[at] = float(slopes), by_weight[at] = float(products * inverse);
    sums[at] = float(weight[at] * inverse), sums[width + at] = float(slopes / count);
    sums[2 * width + at] = float(products * inverse * inverse / count);
  });
  will_fill(by_values, rows * width);
  for_each_row(context, rows, width, KG_BODY(Lanes lanes, int64_t row) {
    const int64_t at = row * width;
    const bool counts = !real || real[row];
    lanes.for_columns(width, [&](Column column) {
      Real rest = slope_of(column, grad + at, out + at);
      if (counts) rest -= column.of(sums + width) + (column.of(values + at) - column.of(moments)) * column.of(sums + 2 * width);
      column.set(by_values + at, rest * column.of(sums));
    });
  });
}
KG_EXPORT(normalised_tanh_backward);

}  // namespace kgdgl
