// A counter-based generator: a number depends on (seed, position, draw) and on nothing else, so it
// is the same on any thread and on either device. kgdgl/ops/draws.py is its torch reference.
#pragma once

#include "core/kernel.h"

namespace kgdgl {

// The numbers of one position.
struct Stream {
  uint32_t start;
  uint32_t salt;
};

// Output number `position` of SplitMix64.
KG_HOST_DEVICE Stream stream_at(int64_t seed, int64_t position) {
  uint64_t x = uint64_t(seed) + (uint64_t(position) + 1) * 0x9e3779b97f4a7c15ull;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebull;
  x ^= x >> 31;
  return {uint32_t(x), uint32_t(x >> 32)};
}

// MurmurHash3's finaliser over a counter. It is all 32-bit arithmetic, which fills a vector register.
KG_HOST_DEVICE uint32_t random_bits(Stream stream, uint32_t draw) {
  uint32_t x = stream.start + draw * 0x9e3779b9u;
  x = ((x ^ (x >> 16)) * 0x85ebca6bu) ^ stream.salt;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

// Uniform in [0, limit), to within limit / 2^32.
KG_HOST_DEVICE uint32_t random_below(Stream stream, uint32_t draw, uint32_t limit) {
  return uint32_t((uint64_t(random_bits(stream, draw)) * limit) >> 32);
}

}  // namespace kgdgl
