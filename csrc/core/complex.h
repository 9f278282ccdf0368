// Complex arithmetic on floats or vectors of floats.
#pragma once

#include "core/kernel.h"

namespace kgdgl {

template <class Real>
struct Complex {
  Real re, im;

  KG_HOST_DEVICE Complex conjugate() const { return {re, -im}; }
  KG_HOST_DEVICE Real dot(Complex other) const { return re * other.re + im * other.im; }
  KG_HOST_DEVICE Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  KG_HOST_DEVICE Complex scaled(Real by) const { return {re * by, im * by}; }
  KG_HOST_DEVICE Complex operator*(Complex other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

}  // namespace kgdgl
