// A block's messages: all of a node's where its row has room for them, else as many as it has room for, each with a
// weight that keeps their sum unbiased.
//
// The frontier is in core/frontier.h, and its k is the most draws of a row that does not take all. The outputs are
// [draws]. What a row has left is padded with messages of weight 0 from the node itself.
// `place` is a message's position in `pairs`. A row draws from the stream at its node's id, so a node has one sample
// wherever it stands. Threads take batches of rows. Each first picks the batch's places, and then reads them all.
#include "core/ids.h"
#include "cpu/messages.h"
#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/picks.h"
#include "cpu/weighted_picks.h"

namespace kgdgl {
namespace {

// A batch's part of the outputs.
struct Columns {
  int32_t *source, *relation, *place;
  float* weight;
};

// Sets the first `size` of a row's values to the vectors that value(vector) gives. Where there is room it stores
// `whole` vectors, so that nothing branches on the size; the next rows then overwrite the spare values.
template <class Element, class Value>
KG_HOST_DEVICE void write_row(Element* column, const RowBatch& rows, int row, int whole, Value value) {
  constexpr int kWords = sizeof(Element) / sizeof(float);
  float* to = reinterpret_cast<float*>(column + rows.start[row]);
  if (rows.count[row] <= whole * kLanes && rows.start[row] + whole * kLanes <= rows.draws())
    for (int vector = 0; vector < whole * kWords; ++vector) store(to + vector * kLanes, Vec(value(vector)));
  else
    for_each_vector(int64_t(rows.count[row]) * kWords,
                    [&](int64_t at, int count) { store(to + at, Vec(value(at / kLanes)), count); });
}

// How many vectors most rows fit in.
int vectors_for(int64_t k) { return k ? (k + kLanes - 1) / kLanes : 2; }

template <class Id>
void write_targets(const RowBatch& rows, int whole, Id* target) {
  typedef Id Column __attribute__((vector_size(sizeof(Vec))));
  for (int row = 0; row < rows.size; ++row)
    write_row(target, rows, row, whole, [&](int32_t) { return Id(rows.first + row) + Column{}; });
}

// A row's places in order, and 0 past its last.
KG_HOST_DEVICE IntVec in_order(const RowBatch& rows, int row, int32_t vector) {
  const IntVec draws = lane_numbers() + vector * kLanes;
  return draws < rows.degree[row] ? draws + rows.begin[row] : IntVec{};
}

void pick_uniformly(const Frontier& frontier, const RowBatch& rows, Columns out) {
  UniformPicks picks(frontier.k, true);
  alignas(64) float weights[kMostRows];
  for (int row = 0; row < rows.size; ++row) weights[row] = block_weight(std::max(rows.count[row], 1), rows.degree[row]);
  const auto emit = [&, whole = picks.vectors(), k = frontier.k](int row, const Vec* drawn) {
    if (rows.count[row] > k)
      write_row(out.place, rows, row, whole, [&](int32_t vector) { return in_order(rows, row, vector); });
    else
      write_row(out.place, rows, row, whole, [&](int32_t vector) { return drawn[vector]; });
    write_row(out.weight, rows, row, whole, [&](int32_t) { return splat(weights[row]); });
  };
  picks.draw(rows, frontier, [&](int64_t row) { return frontier.nodes[row]; }, emit);
}

void take_in_order(const Frontier& frontier, const RowBatch& rows, int whole, Columns out) {
  for (int row = 0; row < rows.size; ++row) {
    prefetch_row<3>(frontier.pairs, rows.begin[row], rows.degree[row]);
    write_row(out.place, rows, row, whole, [&](int32_t vector) { return in_order(rows, row, vector); });
  }
  std::fill_n(out.weight, rows.draws(), 1.f);
}

void pick_by_weight(const Frontier& frontier, const RowBatch& rows, Columns out) {
  const auto emit = [&](int row, int32_t draw, int32_t place, int64_t width, int64_t length) {
    out.place[rows.start[row] + draw] = place;
    out.weight[rows.start[row] + draw] = block_weight(draw, rows.count[row], rows.degree[row], width, length);
  };
  WeightedPicks(frontier, rows)
      .draw_distinct([&](int row) { return rows.degree[row] > rows.count[row]; },
                     [&](int64_t row) { return frontier.nodes[row]; }, emit);
}

void sample_batch(const Frontier& frontier, const RowBatch& rows, Columns out) {
  if (frontier.k && !frontier.ends) pick_uniformly(frontier, rows, out);
  else take_in_order(frontier, rows, vectors_for(frontier.k), out);
  if (frontier.k && frontier.ends) pick_by_weight(frontier, rows, out);
  gather_messages(readable_pairs(frontier), out.place, rows.draws(), out.source, out.relation);
  rows.for_each_where([&](int row) { return rows.degree[row] < rows.count[row]; }, [&](int row) {
    const int32_t node = int32_t(frontier.nodes[rows.first + row]);
    for (int64_t at = rows.start[row] + rows.degree[row], end = rows.start[row + 1]; at < end; ++at)
      out.source[at] = node, out.relation[at] = 0, out.weight[at] = 0;
  });
}

}  // namespace

void sample_block(const Context& context, KG_FRONTIER_PARAMETERS, int32_t* source, int32_t* relation, Ids target_ids,
                  int32_t* place, float* weight) {
  const Frontier frontier = KG_FRONTIER;
  for (int32_t* column : {source, relation, place, reinterpret_cast<int32_t*>(weight)})
    prefer_huge_pages(column, frontier.start(size));
  with_id_type([&](auto* target) { prefer_huge_pages(target, frontier.start(size)); }, target_ids);
  parallel_for(context, size, rows_per_batch(k ? k : 64), [&](int64_t begin, int64_t end) {
    const RowBatch rows(frontier, begin, end);
    const int64_t at = frontier.start(begin);
    sample_batch(frontier, rows, {source + at, relation + at, place + at, weight + at});
    with_id_type([&](auto* target) { write_targets(rows, vectors_for(k), target + at); }, target_ids);
  });
}
KG_EXPORT(sample_block);

}  // namespace kgdgl
