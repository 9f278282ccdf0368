// Reading the messages that a sampler has picked.
#pragma once

#include "cpu/simd.h"

namespace kgdgl {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a pair read as one word has its source in the low half");

// sources[i], relations[i] = pairs[places[i]]. No read waits for another, and each store is a whole vector.
template <class Id>
void gather_messages(const int32_t* pairs, const int32_t* places, int64_t size, Id* sources, Id* relations) {
  constexpr int kStep = kLanes / 2;
  typedef uint64_t Words __attribute__((vector_size(8 * kStep)));
  typedef Id Column __attribute__((vector_size(sizeof(Id) * kStep)));
  int64_t i = 0;
  for (; i + kStep <= size; i += kStep) {
    Words words;
    for (int lane = 0; lane < kStep; ++lane) {
      uint64_t word;
      std::memcpy(&word, pairs + 2 * int64_t(places[i + lane]), sizeof word);
      words[lane] = word;
    }
    const Column low = __builtin_convertvector(words & 0xffffffff, Column);
    const Column high = __builtin_convertvector(words >> 32, Column);
    std::memcpy(sources + i, &low, sizeof low);
    std::memcpy(relations + i, &high, sizeof high);
  }
  for (; i < size; ++i) sources[i] = pairs[2 * int64_t(places[i])], relations[i] = pairs[2 * int64_t(places[i]) + 1];
}

}  // namespace kgdgl
