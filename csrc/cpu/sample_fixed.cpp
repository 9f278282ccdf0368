// Exactly k messages for each node: their sources and relations, or -1 where it has none.
//
// offsets, pairs: GraphIndex.incoming; nodes: [size]; neighbors, relations: [size, k].
// Row i draws from the stream at position i. Threads take runs of rows.
#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/picks.h"

namespace kgdgl {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a pair read as one word has its source in the low half");

typedef uint64_t FourWords __attribute__((vector_size(32)));

// Stores are the bottleneck, so it writes four draws at a time.
KG_HOST_DEVICE void write_row(const int32_t* messages, Drawn drawn, int64_t k, int64_t* neighbors,
                              int64_t* relations) {
  const auto word = [&](int64_t draw) {
    uint64_t pair;
    std::memcpy(&pair, messages + 2 * drawn[draw], sizeof pair);
    return pair;
  };
  const uint64_t padding = drawn.span.degree ? 0 : -1;
  int64_t draw = 0;
  for (; draw + 4 <= k; draw += 4) {
    const FourWords four{word(draw), word(draw + 1), word(draw + 2), word(draw + 3)};
    const FourWords low = (four & 0xffffffff) | padding, high = (four >> 32) | padding;
    std::memcpy(neighbors + draw, &low, sizeof low);
    std::memcpy(relations + draw, &high, sizeof high);
  }
  for (; draw < k; ++draw) {
    neighbors[draw] = (word(draw) & 0xffffffff) | padding;
    relations[draw] = (word(draw) >> 32) | padding;
  }
}

}  // namespace

void sample_fixed(const Context& context, const int64_t* offsets, const int32_t* pairs, int64_t num_nodes,
                  const int64_t* nodes, int64_t size, int64_t first, int64_t last, int64_t k, int64_t seed,
                  int64_t* neighbors, int64_t* relations) {
  const Frontier frontier{offsets, pairs, num_nodes, nodes, first, last};
  const auto emit = [=](int64_t row, Drawn drawn) {
    static constexpr int32_t kNone[2] = {};  // with no messages, every pick is 0
    const int32_t* messages = drawn.span.degree ? pairs + 2 * int64_t(drawn.span.begin) : kNone;
    write_row(messages, drawn, k, neighbors + row * k, relations + row * k);
  };
  prefer_huge_pages(neighbors, size * k);
  prefer_huge_pages(relations, size * k);
  parallel_for(context, size, nodes_per_run(k), [&](int64_t begin, int64_t end) {
    frontier.sample(begin, end, k, seed, [](int64_t row) { return row; }, emit);
  });
}
KG_EXPORT(sample_fixed);

}  // namespace kgdgl
