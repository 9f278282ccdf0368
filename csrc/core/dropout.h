// Which values dropout keeps. A value's fate depends on the seed and on its place alone, so the backward pass
// draws the same mask again and none is stored. Each run of kDropRun values has its own stream.
#pragma once

#include "core/random.h"

namespace kgdgl {

constexpr int kDropRun = 1024;

struct Dropping {
  uint32_t bar;
  float scale;

  explicit Dropping(double share) : bar(uint32_t(share * 4294967296.0)), scale(float(1 / (1 - share))) {}

  KG_HOST_DEVICE float factor(Stream stream, uint32_t place) const {
    return scale * float(random_bits(stream, place) >= bar);
  }
};

}  // namespace kgdgl
