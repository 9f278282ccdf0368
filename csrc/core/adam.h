// Adam's rule (Kingma and Ba, 2015), for both devices.
#pragma once

#include <math.h>

#include "core/kernel.h"

namespace kgdgl {

struct Adam {
  float new1, new2, log1, log2, epsilon;  // 1 - β and ln β
  float rate = 0, unbias = 0;

  Adam(double beta1, double beta2, double epsilon)
      : new1(1 - beta1), new2(1 - beta2), log1(log(beta1)), log2(log(beta2)), epsilon(epsilon) {}

  // The rule for the step that follows `steps` earlier ones.
  KG_HOST_DEVICE Adam after(float steps, float lr) const {
    Adam rule = *this;
    rule.rate = -lr / expm1f((steps + 1) * log1);
    rule.unbias = 1 / sqrtf(-expm1f((steps + 1) * log2));
    return rule;
  }

  // Real is a float or a vector of floats, and root(x) its square root.
  template <class Real, class Root>
  KG_HOST_DEVICE void update(Real& weight, Real& mean, Real& square, Real grad, Root root) const {
    mean += new1 * (grad - mean);
    square += new2 * (grad * grad - square);
    weight -= rate * mean / (root(square) * unbias + epsilon);
  }
};

// One tensor of dense_adam, as kgdgl/ops/adam.py packs it. `steps` counts the steps so far.
struct AdamTensor {
  float *weight, *mean, *square, *steps;
  const float* grad;
  int64_t size;
  double lr;
};

}  // namespace kgdgl
