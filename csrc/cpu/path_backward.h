// One query's way back through the path model. It visits only the nodes that a slope reaches.
#pragma once

#include "cpu/path_forward.h"

namespace kgdgl {

// The slopes of a layer's states. Most are zero, and those are never written.
class Slopes {
 public:
  std::vector<int32_t> rows;

  void reset(int64_t size) {
    for (int32_t row : rows) has_[row] = 0;
    rows.clear(), at_least(values_, size), at_least(has_, size);
  }

  KG_HOST_DEVICE bool has(int32_t row) const { return has_[row]; }

  KG_HOST_DEVICE Row& operator[](int32_t row) { return values_[row]; }

  KG_HOST_DEVICE void add(int32_t row, const Row& slope) {
    if (!has_[row]) rows.push_back(row), has_[row] = 1, put(values_[row], slope);
    else values_[row] += slope;
  }

 private:
  std::vector<Row> values_;
  std::vector<int16_t> has_;
};

// After `spread` and `pull`: `begin`, then `through_head` or `add_slope`, then `through_layers`.
class PathBackward : public PathForward {
 public:
  // `transposed` holds the transpose of each matrix.
  void begin(PathWeights<float> gradients, const float* transposed, int32_t candidates) {
    grads_ = gradients, transposed_ = transposed, after_.reset(candidates);
  }

  void add_slope(int32_t row, const Row& slope) {
    if (is_reached(row)) after_.add(row, slope);
  }

  // slopes: of the scores.
  void through_head(const int32_t* candidates, const float* slopes, int32_t size) {
    int32_t rows[kTile], filled = 0;
    for (int32_t row = 0; row < size; ++row) {
      rows[filled] = row, filled += slopes[row] != 0;
      if (filled == kTile || (filled && row + 1 == size)) head_tile(candidates, slopes, rows, std::exchange(filled, 0));
    }
  }

  void through_layers(const int32_t* candidates) {
    for (int layer = last; layer >= 0; --layer) {
      before_.reset(layers[layer].slots), relation_slopes_.reset(view.graph.num_relations);
      if (layer == last) {
        through_updates(layer, [&](int32_t row) { return candidate_update(row, candidates[row]); });
        for (int32_t row : after_.rows) through_arrivals(row, candidates[row]);
      } else {
        through_updates(layer, [&](int32_t slot) { return frontier_update(layer, slot); });
        through_messages(layer);
      }
      through_relations(layer);
      std::swap(before_, after_);
    }
    if (after_.has(1)) add_to(grads_.start(query), after_[1]);
  }

 private:
  const float* transposed(int layer, int which) const { return transposed_ + (2 * layer + which) * kMatrix; }

  void head_tile(const int32_t* candidates, const float* slopes, const int32_t* rows, int size) {
    Judged tile;
    judge(candidates, rows, size, tile);
    Tile state_slopes = {};
    for (int half = 0; half < 2; ++half) {
      const auto add = [&](HeadRow row, const Row& slope) { add_to(grads_.head_row(query, half, row), slope); };
      Tile inner = {};
      for (int i = 0; i < size; ++i) {
        const Row& hidden = tile.halves[half][i];
        const Row slope = where_positive(hidden, head_row(half, kHeadOut) * slopes[rows[i]]);
        put(inner[i], slope);
        add(kHeadOut, where_positive(hidden, hidden) * slopes[rows[i]]), add(kHeadBias, slope);
        add(kHeadDegree, slope * tile.degrees[i]), add(kHeadCount, slope * tile.counts[i]);
        add(kHeadSeen, slope * float(tile.counts[i] > 0));
        for_each_count(candidates[rows[i]],
                       [&](int32_t kind, float log) { add_to(grads_.kind(kind, half), slope * log); });
      }
      add_outer_products(tile.states, inner, grads_.matrix(last + 1, half));
      add_products(inner, transposed(last + 1, half), state_slopes);
    }
    for (int i = 0; i < size; ++i) add_slope(rows[i], state_slopes[i]);
  }

  // Turns the slopes of a layer's states into those of its sums, in place.
  template <class UpdateOf>
  void through_updates(int layer, UpdateOf&& update_of) {
    Row own[kLayerRows] = {};
    for (int32_t first = 0, size = int32_t(after_.rows.size()); first < size; first += kTile) {
      Update updates[kTile];
      for (int i = 0; i < kTile; ++i) updates[i] = update_of(after_.rows[std::min(first + i, size - 1)]);
      update_tile(layer, updates, std::min(kTile, size - first), own);
    }
    for (int row = kSum; row < kLayerRows; ++row) add_to(grads_.layer_row(query, layer, LayerRow(row)), own[row]);
  }

  void update_tile(int layer, const Update (&updates)[kTile], int size, Row (&own)[kLayerRows]) {
    Mixed tile;
    mix(layer, updates, tile);
    Tile inner, scaled, old;
    for (int i = 0; i < kTile; ++i) {
      const Row &mixed = tile.mixed[i], slope = after_[updates[i].row] * float(i < size);
      const float inverse = inverse_norm(mixed), root = std::sqrt(inverse);
      const Row outer = where_positive(normalised(layer, mixed, inverse), slope),
                gained = outer * layer_row(layer, kGain);
      const float of_inverse = sum_of(gained * mixed + outer * layer_row(layer, kSize) * (.5f / root));
      put(inner[i], gained * inverse + mixed * (-of_inverse * inverse * inverse * inverse / kWidth));
      put(scaled[i], Row{}), put(old[i], slope);
      own[kGain] += outer * mixed * inverse, own[kShift] += outer, own[kSize] += outer * root;
      own[kBias] += inner[i], own[kDegree] += inner[i] * tile.degrees[i].log;
    }
    add_outer_products(tile.scaled, inner, grads_.matrix(layer, 0)), add_products(inner, transposed(layer, 0), scaled);
    if (tile.any_old)
      add_outer_products(tile.old, inner, grads_.matrix(layer, 1)), add_products(inner, transposed(layer, 1), old);
    for (int i = 0; i < size; ++i) {
      const Row of_scale = scaled[i] * layers[layer + 1].sums[updates[i].row];
      const float root = tile.degrees[i].root;
      own[kSum] += of_scale, own[kRoot] += of_scale * root, own[kMean] += of_scale * (root * root);
      put(after_[updates[i].row], scaled[i] * scale(layer, tile.degrees[i]));
      if (updates[i].before) before_.add(updates[i].before, old[i]);
    }
  }

  KG_HOST_DEVICE void through_message(int layer, int32_t from, int32_t kind, const Row& vector, const Row& slope) {
    before_.add(from, slope * vector);
    relation_slopes_.add(kind, slope * layers[layer].states[from]);
  }

  void through_arrivals(int32_t row, int32_t node) {
    const Arrivals arrivals = arrivals_at(node);
    const Row slope = after_[row] * arrivals.weight;
    for (const Arrival* at = arrivals.first; at < arrivals.first + arrivals.size; ++at)
      through_message(last, slot_of(at->node), view.graph.inverse(at->inverse), pulling_[at->inverse], slope);
  }

  void through_messages(int layer) {
    Message *const first = layers[layer + 1].messages.data(), *end = first;
    for (const Message *at = first, *all = first + layers[layer + 1].sent; at < all; ++at)
      *end = *at, end += after_.has(at->to);
    for (const Message* at = first; at < end; ++at)
      through_message(layer, at->from, at->relation, layers[layer + 1].relations[at->relation], after_[at->to]);
  }

  void through_relations(int layer) {
    const float* shares = weights.layer_row(query, layer, kMix);
    Row of_shares[kWidth];
    std::fill_n(of_shares, weights.rank, Row{});
    for (int32_t kind : relation_slopes_.rows) {
      const Row slope = relation_slopes_[kind];
      for (int64_t j = 0; j < weights.rank; ++j) {
        of_shares[j] += slope * row_at(weights.vectors(kind, layer) + j * kWidth);
        add_to(grads_.vectors(kind, layer) + j * kWidth, slope * shares[j]);
      }
      if (kind == relation) add_to(grads_.layer_row(query, layer, kSame), slope);
      if (kind == view.graph.inverse(relation)) add_to(grads_.layer_row(query, layer, kInverse), slope);
    }
    for (int64_t j = 0; j < weights.rank; ++j) grads_.layer_row(query, layer, kMix)[j] += sum_of(of_shares[j]);
  }

  PathWeights<float> grads_;
  const float* transposed_;
  Slopes after_, before_, relation_slopes_;
};

}  // namespace kgdgl
