// Stands in for CUDA's float16 conversions.
#pragma once

#include "cuda_runtime.h"

struct __half {
  unsigned short bits;
};

inline __half __ushort_as_half(unsigned short bits) { return {bits}; }
inline unsigned short __half_as_ushort(__half value) { return value.bits; }

inline float __half2float(__half value) {
  const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
  const float finite = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
  return copysignf(exponent < 31 ? finite : fraction ? NAN : INFINITY, value.bits >> 15 ? -1 : 1);
}

// Rounds to the nearest, ties to even.
inline __half __float2half(float value) {
  const float size = fabsf(value);
  const int exponent = max(ilogbf(size), -14);
  int bits = isnan(size) ? 0x7e00 : 0x7c00;
  if (size < 65520) bits = (exponent + 14) * 1024 + int(nearbyintf(ldexpf(size, 10 - exponent)));
  return {static_cast<unsigned short>(bits | (signbit(value) ? 0x8000 : 0))};
}
