// An in-place complex FFT of kLanes sequences at once, one in each lane, so that it needs no shuffles.
//
// The size is a product of 2, 3, 5 and 7. The forward transform leaves frequency k at place[k], and the
// inverse starts from that order, so nothing is ever reordered. Neither scales its result.
#pragma once

#include <cmath>
#include <vector>

#include "core/composition.h"
#include "cpu/simd.h"

namespace kgdgl {

using Complex = Pair<Vec>;

KG_HOST_DEVICE Complex operator+(Complex a, Complex b) { return {a.even + b.even, a.odd + b.odd}; }
KG_HOST_DEVICE Complex operator-(Complex a, Complex b) { return Difference::of(a, b); }
KG_HOST_DEVICE Complex operator*(float a, Complex b) { return {a * b.even, a * b.odd}; }
KG_HOST_DEVICE Complex times_i(Complex a) { return {-a.odd, a.even}; }
KG_HOST_DEVICE Complex conjugate(Complex a) { return {a.even, -a.odd}; }

class Fft {
 public:
  const int size;
  std::vector<int> place;

  static bool fits(int size) {
    for (int prime : {2, 3, 5, 7})
      while (size % prime == 0) size /= prime;
    return size == 1;
  }

  explicit Fft(int size) : size(size), place(size), roots_(size) {
    int rest = size;
    for (int radix : {7, 5, 3, 4, 2})
      for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
    for (int k = 0; k < size; ++k) {
      roots_[k] = {float(std::cos(2 * M_PI * k / size)), float(-std::sin(2 * M_PI * k / size))};
      int digits = k, span = size;
      for (int radix : radices_) {
        place[k] += digits % radix * (span /= radix);
        digits /= radix;
      }
    }
  }

  // e^(-2πik / size)
  Complex root(int k) const { return {splat(roots_[k].even), splat(roots_[k].odd)}; }

  void forward(Complex* x) const {
    int span = size;
    for (int radix : radices_) stage<false>(x, radix, span /= radix);
  }

  void inverse(Complex* x) const {
    int span = 1;
    for (auto radix = radices_.rbegin(); radix != radices_.rend(); span *= *radix++) stage<true>(x, *radix, span);
  }

 private:
  std::vector<Pair<float>> roots_;
  std::vector<int> radices_;

  template <bool inverse>
  void stage(Complex* x, int radix, int span) const {
    switch (radix) {
      case 2: return butterflies<inverse, 2>(x, span);
      case 3: return butterflies<inverse, 3>(x, span);
      case 4: return butterflies<inverse, 4>(x, span);
      case 5: return butterflies<inverse, 5>(x, span);
      default: return butterflies<inverse, 7>(x, span);
    }
  }

  // Transforms each group of `radix` values that lie `span` apart.
  template <bool inverse, int radix>
  void butterflies(Complex* x, int span) const {
    const int step = size / (radix * span);
    for (Complex* block = x; block < x + size; block += radix * span) {
      butterfly<inverse, radix, false>(block, span, 0);
      for (int j = 1; j < span; ++j) butterfly<inverse, radix, true>(block + j, span, j * step);
    }
  }

  template <bool inverse, int radix, bool turns>
  KG_HOST_DEVICE void butterfly(Complex* x, int span, int angle) const {
    Complex in[radix], out[radix];
#pragma GCC unroll 7
    for (int r = 0; r < radix; ++r)
      in[r] = turns && inverse && r ? Correlation::of(root(r * angle), x[r * span]) : x[r * span];
    small_transform(in, out);
#pragma GCC unroll 7
    for (int r = 0; r < radix; ++r) {
      const Complex value = out[inverse ? (radix - r) % radix : r];
      x[r * span] = turns && !inverse && r ? Convolution::of(root(r * angle), value) : value;
    }
  }

  template <int radix>
  static KG_HOST_DEVICE void small_transform(const Complex (&in)[radix], Complex (&out)[radix]) {
    if constexpr (radix == 2) {
      out[0] = in[0] + in[1], out[1] = in[0] - in[1];
    } else if constexpr (radix == 4) {
      const Complex a = in[0] + in[2], b = in[0] - in[2], c = in[1] + in[3], d = times_i(in[1] - in[3]);
      out[0] = a + c, out[1] = b - d, out[2] = a - c, out[3] = b + d;
    } else {
      out[0] = in[0];
#pragma GCC unroll 3
      for (int k = 1; k <= radix / 2; ++k) {
        out[0] = out[0] + (in[k] + in[radix - k]);
        Complex cosines = in[0], sines = {};
#pragma GCC unroll 3
        for (int r = 1; r <= radix / 2; ++r) {
          cosines = cosines + float(std::cos(2 * M_PI * k * r / radix)) * (in[r] + in[radix - r]);
          sines = sines + float(std::sin(2 * M_PI * k * r / radix)) * (in[r] - in[radix - r]);
        }
        out[k] = cosines - times_i(sines), out[radix - k] = cosines + times_i(sines);
      }
    }
  }
};

}  // namespace kgdgl
