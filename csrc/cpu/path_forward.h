// One query's pass through the path model, which stays in the cache.
//
// Every layer but the last pushes messages out from the frontier, whose nodes have slots in the order in which they were
// reached; slot 0 stands for all the others, and its state is zero. In the last layer, candidates pull from the frontier.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/path_caches.h"
#include "cpu/path_fetch.h"

namespace kgdgl {


struct Message {
  int32_t from, to, relation;
};

// A node that a layer updates: its row of the layer's sums and states, its slot in the layer before, and its degree.
struct Update {
  int32_t row, before, degree;
};

struct Layer {
  RelationRows relations;
  std::vector<Message> messages;
  std::vector<Row> sums, states;
  int32_t slots = 0, sent = 0;
};

// A layer's work on a tile of nodes, up to the norm.
struct Mixed {
  Tile scaled, old, mixed;
  Count degrees[kTile];
  bool any_old;
};

// The head's work on a tile of candidates, up to its ReLU.
struct Judged {
  Tile states, halves[2];
  float degrees[kTile], counts[kTile];  // logarithms; the count is of the candidate's answers to the relation
};

class PathForward {
 public:
  // Runs every layer but the last.
  void spread(const PathProblem& asked, int64_t number) {
    problem = &asked, weights = asked.weights, query = number, view = asked.queries.view(number);
    relation = asked.queries.relations[number], last = int(weights.layers) - 1;
    for (int32_t slot = 1; slot < reached_; ++slot) slot_of_[nodes_[slot]] = members_[nodes_[slot] / 32] = 0;
    at_least(slot_of_, view.graph.num_nodes)[view.subject] = 1;
    at_least(members_, view.graph.num_nodes / 32 + 1), enrol(view.subject);
    if (view.other < 0) unreached_.clear();
    at_least(nodes_, 2)[1] = view.subject, at_least(rows_, 2)[1] = view.graph.row(view.subject);
    reached_ = senders_ = 2;
    at_least(layers, last + 2);
    put(at_least(layers[0].states, 2)[0], Row{}), put(layers[0].states[1], row_at(weights.start(query)));
    layers[0].slots = 2;
    for (int layer = 0; layer < last; ++layer) layers[layer + 1].relations.reset(view.graph.num_relations), push(layer);
    Row* vectors = at_least(pulling_, view.graph.num_relations);
    for (int32_t kind = 0; kind < view.graph.num_relations; ++kind)
      put(vectors[view.graph.inverse(kind)], made_vector(last, kind));
  }

  // Runs the last layer, whose rows are then these candidates'.
  void pull(const int32_t* candidates, int32_t size) {
    Layer& out = layers[last + 1];
    Row* sums = at_least(out.sums, size);
    at_least(out.states, size), updates_.clear();
    std::fill_n(at_least(reached_rows_, size), size, 0);
    const bool scattered = size && candidates[size - 1] - candidates[0] != size - 1;
    for (int32_t row = 0; row < size; ++row) {
      if (scattered) {
        fetch_offsets(view.graph, std::max(0, candidates[std::min(row + 2 * kAhead, size - 1)]));
        fetch_edges(view.graph, std::max(0, candidates[std::min(row + kAhead, size - 1)]));
      }
      const int32_t node = candidates[row];
      if (node < 0) continue;
      const Arrivals arrivals = arrivals_at(node);
      if (!arrivals.size && !is_member(members_.data(), node)) continue;
      put(sums[row], sum_of_arrivals(arrivals) * arrivals.weight);
      updates_.push_back(candidate_update(row, node)), reached_rows_[row] = 1;
    }
    update(last, int32_t(updates_.size()), [&](int32_t i) { return updates_[i]; });
  }

  // The scores of the candidates that were pulled. Padding gets 0.
  void score(const int32_t* candidates, int32_t size, float* scores) {
    int32_t rows[kTile], filled = 0;
    uint64_t keys[kTile];
    for (int32_t row = 0; row < size; ++row) {
      scores[row] = 0;
      if (candidates[row] >= 0) {
        rows[filled] = row,
        keys[filled] = is_reached(row) || view.other >= 0 ? 0 : UnreachedScores::key(view.graph, candidates[row]);
        filled += !unreached_.find(keys[filled], scores[row]);
      }
      if (filled == kTile || (filled && row + 1 == size))
        score_tile(candidates, rows, keys, std::exchange(filled, 0), scores);
    }
  }

  KG_HOST_DEVICE bool is_reached(int32_t row) const { return reached_rows_[row]; }

  KG_HOST_DEVICE Row state(int32_t row) const { return is_reached(row) ? layers[last + 1].states[row] : Row{}; }

 protected:
  struct Arrival {
    int32_t node, inverse;  // as the candidate's row has them
  };

  struct Arrivals {
    const Arrival* first;
    int32_t size;
    float weight;
  };

  KG_HOST_DEVICE static bool is_member(const uint32_t* members, uint32_t node) {
    return members[node / 32] >> node % 32 & 1;
  }

  KG_HOST_DEVICE int32_t slot_of(int32_t node) const { return slot_of_[node]; }

  KG_HOST_DEVICE Row layer_row(int layer, LayerRow row) const { return row_at(weights.layer_row(query, layer, row)); }

  KG_HOST_DEVICE Row head_row(int half, HeadRow row) const { return row_at(weights.head_row(query, half, row)); }

  KG_HOST_DEVICE Row scale(int layer, Count degree) const {
    return layer_row(layer, kSum) + (layer_row(layer, kRoot) + layer_row(layer, kMean) * degree.root) * degree.root;
  }

  KG_HOST_DEVICE static float inverse_norm(const Row& row) {
    return 1 / std::sqrt(sum_of(row * row) / kWidth + kNormFloor);
  }

  KG_HOST_DEVICE Row normalised(int layer, const Row& row, float inverse) const {
    return row * inverse * layer_row(layer, kGain) +
           (layer_row(layer, kShift) + layer_row(layer, kSize) * std::sqrt(inverse));
  }

  KG_HOST_DEVICE Update frontier_update(int layer, int32_t slot) const {
    const bool hides = slot == 1 || nodes_[slot] == view.other;
    return {slot, slot < layers[layer].slots ? slot : 0, hides ? view.degree(nodes_[slot]) : rows_[slot].degree};
  }

  KG_HOST_DEVICE Update candidate_update(int32_t row, int32_t node) const {
    return {row, slot_of_[node], view.degree(node)};
  }

  // The messages that reach a candidate from the frontier. The next call overwrites them.
  KG_HOST_DEVICE Arrivals arrivals_at(int32_t node) {
    const Adjacency graph = view.graph;
    const EvenSample sample(graph.row(node), int32_t(problem->limits.fan_in), problem->limits.seed, node, last);
    Arrival *const first = at_least(arrivals_, sample.size + 1), *next = first;
    const auto read = [&, members = members_.data()](int64_t place) {
      std::memcpy(next, graph.pairs + 2 * place, sizeof *next);
      next += is_member(members, graph.neighbor(place));
    };
    if (sample.weight == 1 && view.partner(node) < 0) {
      for (int64_t place = sample[0], end = place + sample.size; place < end; ++place)
        fetch_past(graph.pairs + 2 * place), read(place);
    } else {
      for (int32_t draw = 0; draw < sample.size; ++draw)
        if (!view.hides(node, sample[draw])) read(sample[draw]);
    }
    return {first, int32_t(next - first), sample.weight};
  }

  // Spare rows of the tile repeat the last node.
  KG_HOST_DEVICE void mix(int layer, const Update (&updates)[kTile], Mixed& tile) const {
    const Row *sums = layers[layer + 1].sums.data(), *states = layers[layer].states.data();
    tile.any_old = false;
    for (int i = 0; i < kTile; ++i) {
      const Count degree = tile.degrees[i] = count_of(updates[i].degree);
      put(tile.scaled[i], sums[updates[i].row] * scale(layer, degree));
      put(tile.old[i], states[updates[i].before]);
      put(tile.mixed[i], layer_row(layer, kBias) + layer_row(layer, kDegree) * degree.log);
      tile.any_old |= updates[i].before != 0;
    }
    add_products(tile.scaled, weights.matrix(layer, 0), tile.mixed);
    if (tile.any_old) add_products(tile.old, weights.matrix(layer, 1), tile.mixed);
  }

  // Calls visit(relation, count) for each relation of a node's row.
  template <class Visit>
  KG_HOST_DEVICE void for_each_count(int32_t node, Visit&& visit) const {
    const Adjacency graph = view.graph;
    const bool hides = view.partner(node) >= 0;
    for (int64_t run = graph.run_offsets[node], end = graph.run_offsets[node + 1]; run < end; ++run) {
      const int32_t kind = graph.run_relation(run);
      fetch_past(graph.runs + 2 * run);
      visit(kind, count_of(graph.run(run).degree - (hides && view.loses(node, kind))).log);
    }
  }

  KG_HOST_DEVICE void judge(const int32_t* candidates, const int32_t* rows, int size, Judged& tile) const {
    const int32_t answering = view.graph.inverse(relation);
    bool any_state = false;
    for (int i = 0; i < kTile; ++i) {
      const int32_t row = rows[std::min(i, size - 1)], node = candidates[row];
      Row first = head_row(0, kHeadBias), second = head_row(1, kHeadBias);
      float count = 0;
      for_each_count(node, [&](int32_t kind, float log) {
        first += row_at(weights.kind(kind, 0)) * log, second += row_at(weights.kind(kind, 1)) * log;
        count += float(kind == answering) * log;
      });
      const float degree = tile.degrees[i] = count_of(view.degree(node)).log, seen = count > 0;
      const auto known = [&](int half) {
        return head_row(half, kHeadDegree) * degree + head_row(half, kHeadCount) * count +
               head_row(half, kHeadSeen) * seen;
      };
      put(tile.halves[0][i], first + known(0)), put(tile.halves[1][i], second + known(1));
      put(tile.states[i], state(row));
      tile.counts[i] = count, any_state |= is_reached(row);
    }
    for (int half = 0; any_state && half < 2; ++half)
      add_products(tile.states, weights.matrix(last + 1, half), tile.halves[half]);
  }

  const PathProblem* problem;
  PathWeights<const float> weights;
  View view;
  int64_t query;
  int32_t relation;
  int last;
  std::vector<Layer> layers;  // layers[l + 1] is what layer l makes
  std::vector<Row> pulling_;  // the last layer's vectors, by the relation as a candidate's row has it

 private:
  void score_tile(const int32_t* candidates, const int32_t* rows, const uint64_t* keys, int size, float* scores) {
    Judged tile;
    judge(candidates, rows, size, tile);
    for (int i = 0; i < size; ++i) {
      const auto half = [&](int at) {
        return where_positive(tile.halves[at][i], tile.halves[at][i]) * head_row(at, kHeadOut);
      };
      unreached_.keep(keys[i], scores[rows[i]] = kPrior + tile.counts[i] + sum_of(half(0) + half(1)));
    }
  }

  KG_HOST_DEVICE const Row& relation_row(int layer, int32_t kind) {
    return layers[layer + 1].relations.at(kind, [this, layer, kind] { return made_vector(layer, kind); });
  }

  // Two sums run side by side, so that neither waits for its own last step.
  KG_HOST_DEVICE Row sum_of_arrivals(Arrivals arrivals) const {
    const Row *states = layers[last].states.data(), *vectors = pulling_.data();
    const int32_t* slot_of = slot_of_.data();
    const Arrival *at = arrivals.first, *end = at + arrivals.size;
    Row even{}, odd{};
    for (; at + 1 < end; at += 2) {
      even += states[slot_of[at[0].node]] * vectors[at[0].inverse];
      odd += states[slot_of[at[1].node]] * vectors[at[1].inverse];
    }
    if (at < end) even += states[slot_of[at->node]] * vectors[at->inverse];
    return even + odd;
  }

  KG_HOST_DEVICE Row made_vector(int layer, int32_t kind) const {
    const float *vectors = weights.vectors(kind, layer), *shares = weights.layer_row(query, layer, kMix);
    Row row = kind == relation                       ? layer_row(layer, kSame)
              : kind == view.graph.inverse(relation) ? layer_row(layer, kInverse)
                                                     : Row{};
    for (int64_t j = 0; j < weights.rank; ++j) row += row_at(vectors + j * kWidth) * shares[j];
    return row;
  }

  KG_HOST_DEVICE void enrol(uint32_t node) { members_[node / 32] |= 1u << node % 32; }

  // Lists a layer's messages, each `to` a node.
  void send(int layer) {
    const PathLimits limits = problem->limits;
    const Adjacency graph = view.graph;
    if (limits.can_all_send(reached_ - 1)) senders_ = reached_;
    const Span* rows = rows_.data();
    const int32_t senders = senders_, fan_out = limits.fan_out([&](int32_t k) {
      int64_t total = 0;
      for (int32_t slot = 1; slot < senders; ++slot) total += std::min(rows[slot].degree, k);
      return total;
    });
    Message *const first = at_least(layers[layer + 1].messages, limits.budget + 1), *next = first;
    for (int32_t from = 1; from < senders; ++from) {
      fetch_row(graph, rows[std::min(from + kAhead, senders - 1)]);
      const int32_t sender = nodes_[from], partner = view.partner(sender);
      const EvenSample sample(rows[from], fan_out, limits.seed, sender, layer);
      for (int32_t draw = 0; draw < sample.size; ++draw) {
        const int32_t node = graph.neighbor(sample[draw]), kind = graph.relation(sample[draw]);
        if (__builtin_expect(node != partner, 1) || !view.loses(sender, kind)) *next++ = {from, node, kind};
      }
    }
    layers[layer + 1].sent = int32_t(next - first);
  }

  // Turns the nodes that the messages reach into slots.
  void receive(Layer& out) {
    int32_t *nodes = at_least(nodes_, reached_ + out.sent + 1), *slot_of = slot_of_.data(), reached = reached_;
    for (Message *at = out.messages.data(), *end = at + out.sent; at < end; ++at) {
      __builtin_prefetch(slot_of + std::min(at + 4 * kAhead, end - 1)->to);
      const int32_t node = at->to, fresh = !slot_of[node];
      at->to = slot_of[node] |= reached & -fresh;
      nodes[reached] = node, reached += fresh;
    }
    Span* rows = at_least(rows_, reached);
    for (int32_t slot = reached_; slot < reached; ++slot) rows[slot] = view.graph.row(nodes[slot]), enrol(nodes[slot]);
    out.slots = reached_ = reached;
  }

  void push(int layer) {
    Layer& out = layers[layer + 1];
    send(layer), receive(out);
    const Row* states = layers[layer].states.data();
    Row* sums = at_least(out.sums, out.slots);
    std::fill_n(sums, out.slots, Row{});
    for (const Message *at = out.messages.data(), *end = at + out.sent; at < end; ++at)
      sums[at->to] += states[at->from] * relation_row(layer, at->relation);
    put(at_least(out.states, out.slots)[0], Row{});
    update(layer, out.slots - 1, [&](int32_t i) { return frontier_update(layer, i + 1); });
  }

  template <class UpdateAt>
  void update(int layer, int32_t size, UpdateAt&& update_at) {
    Row* states = layers[layer + 1].states.data();
    for (int32_t first = 0; first < size; first += kTile) {
      Update updates[kTile];
      for (int i = 0; i < kTile; ++i) updates[i] = update_at(std::min(first + i, size - 1));
      Mixed tile;
      mix(layer, updates, tile);
      float inverses[kTile];
      for (int i = 0; i < kTile; ++i) inverses[i] = inverse_norm(tile.mixed[i]);
      for (int i = 0; i < kTile; ++i) {
        const Row gained = normalised(layer, tile.mixed[i], inverses[i]);
        put(states[updates[i].row], tile.old[i] + where_positive(gained, gained));
      }
    }
  }

  // The two arrays with a place for each node. Only the places of the last frontier are cleared.
  std::vector<int32_t> slot_of_;
  std::vector<uint32_t> members_;  // a bit for each, which stays in the cache
  std::vector<int16_t> reached_rows_;
  UnreachedScores unreached_;
  std::vector<int32_t> nodes_;  // by slot, like the next
  std::vector<Span> rows_;
  std::vector<Arrival> arrivals_;
  std::vector<Update> updates_;
  int32_t reached_ = 0, senders_ = 0;
};

}  // namespace kgdgl
