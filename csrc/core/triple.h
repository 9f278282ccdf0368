// One number from each vector of a ComplEx or DistMult triple: its terms and their gradients.
//
// Real is a float or a vector of floats, and root(x) its square root. A plain real has no imaginary part.
#pragma once

#include "core/complex.h"

namespace kgdgl {

// Where a triple's four vectors begin in their tables.
struct TripleOffsets {
  int64_t head, relation, inverse, tail;

  KG_HOST_DEVICE TripleOffsets(const int32_t* triple, int64_t num_relations, int64_t dim)
      : head(triple[0] * dim),
        relation(triple[1] * dim),
        inverse(relation + num_relations * dim),
        tail(triple[2] * dim) {}
};

// The terms, or their gradients.
template <class Real>
struct Terms {
  Complex<Real> tail_query, head_query, pair;
  Real tail_positive, head_positive, penalty;
};

// The head, the tail, the relation and its inverse, or their gradients.
template <class Real>
struct Triple {
  Complex<Real> h, t, r, i;

  template <class Root>
  KG_HOST_DEVICE Terms<Real> terms(Root root) const {
    auto cube = [&](Complex<Real> z) { return z.dot(z) * root(z.dot(z)); };
    return {h * r,          t * i,          h.conjugate() * t,
            (h * r).dot(t), (t * i).dot(h), 2.f * (cube(h) + cube(t)) + cube(r) + cube(i)};
  }

  template <class Root>
  KG_HOST_DEVICE Triple gradients(const Terms<Real>& d, Root root) const {
    auto shrink = [&](Complex<Real> z, float times) { return z.scaled(3.f * times * d.penalty * root(z.dot(z))); };
    const Complex<Real> d_hr = d.tail_query + t.scaled(d.tail_positive),
                        d_ti = d.head_query + h.scaled(d.head_positive);
    return {d_hr * r.conjugate() + (t * i).scaled(d.head_positive) + t * d.pair.conjugate() + shrink(h, 2),
            d_ti * i.conjugate() + (h * r).scaled(d.tail_positive) + h * d.pair + shrink(t, 2),
            d_hr * h.conjugate() + shrink(r, 1), d_ti * t.conjugate() + shrink(i, 1)};
  }
};

}  // namespace kgdgl
