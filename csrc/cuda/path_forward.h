// One query's pass through the path model, by one block. A warp takes a node, and a lane one value of its state.
//
// The layers are those of cpu/path_forward.h, but a hash table gives the frontier's slots, so that a block's scratch
// memory does not depend on the number of nodes. Slots come in no fixed order, and messages add atomically.
#pragma once

#include "core/paths.h"
#include "cuda/team.h"

namespace kgdgl {

static_assert(kWidth == kWarp);

constexpr int64_t kPathShared = 4 * kWarps;  // bytes, for reductions

// Where things lie in a block's scratch memory, in words. `_scratch` in kgdgl/ops/paths.py allows for it.
struct Scratch {
  int32_t* words;
  int32_t slots, cells;  // of the frontier, and of its hash table
  int32_t sizes, keys, values, nodes, vectors, states, sums, slopes, scores;
  int64_t total;

  Scratch(const PathProblem& problem, int32_t* memory, int64_t available, int64_t columns) : words(memory), total(0) {
    const int64_t layers = problem.weights.layers, relations = problem.queries.graph.num_relations;
    const int64_t most = 2 + std::min(problem.queries.graph.num_nodes, (layers - 1) * (problem.limits.budget + 1));
    const auto take = [&](int64_t size) { return int32_t(std::exchange(total, total + size)); };
    slots = int32_t(most), cells = 2 * slots;
    states = take(layers * most * kWidth), sums = take(layers * most * kWidth),
    slopes = take((2 * most + relations) * kWidth);
    vectors = take(layers * relations * kWidth), keys = take(cells), values = take(cells), nodes = take(slots);
    sizes = take(3 * layers), scores = take(columns);
    if (total > available || available > INT32_MAX)
      throw std::invalid_argument("the path kernels' scratch memory does not fit");
    total = available;
  }
};

// A node's update, up to its ReLU.
struct Mixed {
  float scaled, mixed, gained;  // a lane's own
  float log, root, inverse;     // of the degree, and the norm
};

// The head's work on a candidate, up to its ReLU.
struct Judged {
  float first, second;  // a lane's own
  float degree, count;  // logarithms
};

__device__ inline float warp_sum(float value) { return Team{}.reduce(value); }

// A lane's value of `row` times a matrix, or, with the transposes, times its transpose.
__device__ inline float times(float row, const float* matrix) {
  float sum = 0;
#pragma unroll 8
  for (int k = 0; k < kWidth; ++k) sum += __shfl_sync(~0u, row, k) * matrix[k * kWidth + lane_number()];
  return sum;
}

struct PathPass {
  const PathProblem& problem;
  const Scratch& scratch;
  const int64_t query;
  const View view = problem.queries.view(query);
  int32_t* const words = scratch.words + blockIdx.x * scratch.total;

  __device__ int last() const { return int(problem.weights.layers) - 1; }

  __device__ int32_t relation() const { return problem.queries.relations[query]; }

  __device__ float* floats(int32_t at) const { return reinterpret_cast<float*>(words + at); }

  // A lane's value of a row of the scratch memory.
  __device__ float& cell(int32_t at, int32_t row) const { return floats(at)[row * kWidth + lane_number()]; }

  __device__ float& state(int layer, int32_t slot) const { return cell(scratch.states, layer * scratch.slots + slot); }

  __device__ float& sum(int layer, int32_t slot) const { return cell(scratch.sums, layer * scratch.slots + slot); }

  __device__ float& vector(int layer, int32_t kind) const {
    return cell(scratch.vectors, layer * int32_t(view.graph.num_relations) + kind);
  }

  // Before a layer: the end of the frontier's slots, the end of its senders', and how many messages each sends.
  __device__ int32_t& reached(int layer) const { return words[scratch.sizes + 3 * layer]; }

  __device__ int32_t& senders(int layer) const { return words[scratch.sizes + 3 * layer + 1]; }

  __device__ int32_t& fan_out(int layer) const { return words[scratch.sizes + 3 * layer + 2]; }

  __device__ int32_t& node_in(int32_t slot) const { return words[scratch.nodes + slot]; }

  __device__ float own(int layer, LayerRow row) const {
    return problem.weights.layer_row(query, layer, row)[lane_number()];
  }

  __device__ float own(int half, HeadRow row) const {
    return problem.weights.head_row(query, half, row)[lane_number()];
  }

  __device__ int32_t first_cell(int32_t node) const {
    return int32_t(uint64_t(uint32_t(node) * 0x9e3779b9u) * scratch.cells >> 32);
  }

  // 0 for a node outside the frontier.
  __device__ int32_t slot_of(int32_t node) const {
    for (int32_t at = first_cell(node);; at = at + 1 < scratch.cells ? at + 1 : 0) {
      const int32_t key = words[scratch.keys + at];
      if (key == node || key < 0) return key < 0 ? 0 : words[scratch.values + at];
    }
  }

  __device__ void admit(int32_t node, int32_t* count) const {
    for (int32_t at = first_cell(node);; at = at + 1 < scratch.cells ? at + 1 : 0) {
      const int32_t key = atomicCAS(words + scratch.keys + at, -1, node);
      if (key < 0) node_in(words[scratch.values + at] = atomicAdd(count, 1)) = node;
      if (key < 0 || key == node) return;
    }
  }

  // The whole warp calls visit(slot, relation) for each sampled edge of a node that leads into the frontier.
  template <class Visit>
  __device__ float for_each_edge(int32_t node, int32_t k, int layer, Visit&& visit) const {
    const EvenSample sample(view.graph.row(node), k, problem.limits.seed, node, layer);
    for (int32_t first = 0; first < sample.size; first += kWarp) {
      const int64_t place = sample[min(first + lane_number(), sample.size - 1)];
      const int32_t slot = view.hides(node, place) ? 0 : slot_of(view.graph.neighbor(place)),
                    kind = view.graph.relation(place);
      if (!__any_sync(~0u, slot)) continue;
      for (int turn = 0; turn < min(kWarp, sample.size - first); ++turn)
        if (const int32_t found = __shfl_sync(~0u, slot, turn)) visit(found, __shfl_sync(~0u, kind, turn));
    }
    return sample.weight;
  }

  // Runs every layer but the last.
  __device__ void spread() const {
    __syncthreads();
    for (int32_t at = threadIdx.x; at < scratch.cells; at += kBlock) words[scratch.keys + at] = -1;
    for (int layer = 0; layer <= last(); ++layer)
      for (int32_t kind = threadIdx.x / kWarp; kind < view.graph.num_relations; kind += kWarps)
        vector(layer, kind) = made_vector(layer, kind);
    __syncthreads();
    if (threadIdx.x == 0) reached(0) = 1, admit(view.subject, &reached(0));
    if (threadIdx.x < kWarp) state(0, 0) = 0, state(0, 1) = problem.weights.start(query)[lane_number()];
    __syncthreads();
    for (int layer = 0; layer < last(); ++layer) widen(layer), push(layer);
  }

  __device__ float made_vector(int layer, int32_t kind) const {
    float value = kind == relation()                       ? own(layer, kSame)
                  : kind == view.graph.inverse(relation()) ? own(layer, kInverse)
                                                           : 0.f;
    for (int j = 0; j < problem.weights.rank; ++j)
      value += problem.weights.layer_row(query, layer, kMix)[j] *
               problem.weights.vectors(kind, layer)[j * kWidth + lane_number()];
    return value;
  }

  // Gives slots to the nodes that a layer's messages reach.
  __device__ void widen(int layer) const {
    const int32_t end = problem.limits.can_all_send(reached(layer) - 1) ? reached(layer) : senders(layer - 1);
    const int32_t k = problem.limits.fan_out([&](int32_t most) {
      int32_t total = 0;
      for (int32_t slot = 1 + threadIdx.x; slot < end; slot += kBlock)
        total += min(view.graph.row(node_in(slot)).degree, most);
      return reduce_block(total, shared_memory<int32_t>());
    });
    if (threadIdx.x == 0) senders(layer) = end, fan_out(layer) = k, reached(layer + 1) = reached(layer);
    __syncthreads();
    for (int32_t from = 1 + threadIdx.x / kWarp; from < end; from += kWarps) {
      const int32_t node = node_in(from);
      const EvenSample sample(view.graph.row(node), k, problem.limits.seed, node, layer);
      for (int32_t draw = lane_number(); draw < sample.size; draw += kWarp)
        if (!view.hides(node, sample[draw])) admit(view.graph.neighbor(sample[draw]), &reached(layer + 1));
    }
    __syncthreads();
  }

  __device__ void push(int layer) const {
    const int32_t warp = threadIdx.x / kWarp;
    for (int32_t slot = warp; slot < reached(layer + 1); slot += kWarps) sum(layer, slot) = 0;
    __syncthreads();
    for (int32_t from = 1 + warp; from < senders(layer); from += kWarps)
      for_each_edge(node_in(from), fan_out(layer), layer, [&](int32_t to, int32_t kind) {
        atomicAdd(&sum(layer, to), state(layer, from) * vector(layer, kind));
      });
    __syncthreads();
    for (int32_t slot = warp; slot < reached(layer + 1); slot += kWarps) {
      const float old = old_state(layer, slot);
      state(layer + 1, slot) = slot ? old + fmaxf(0, mix(layer, node_in(slot), sum(layer, slot), old).gained) : 0.f;
    }
    __syncthreads();
  }

  __device__ float old_state(int layer, int32_t slot) const { return slot < reached(layer) ? state(layer, slot) : 0.f; }

  __device__ float scale(int layer, float root) const {
    return own(layer, kSum) + (own(layer, kRoot) + own(layer, kMean) * root) * root;
  }

  __device__ Mixed mix(int layer, int32_t node, float messages, float old) const {
    const float degree = float(view.degree(node));
    Mixed at;
    at.log = log1pf(degree), at.root = 1 / sqrtf(1 + degree), at.scaled = messages * scale(layer, at.root);
    at.mixed = own(layer, kBias) + own(layer, kDegree) * at.log + times(at.scaled, problem.weights.matrix(layer, 0)) +
               times(old, problem.weights.matrix(layer, 1));
    at.inverse = 1 / sqrtf(warp_sum(at.mixed * at.mixed) / kWidth + kNormFloor);
    at.gained = at.mixed * at.inverse * own(layer, kGain) + own(layer, kShift) + own(layer, kSize) * sqrtf(at.inverse);
    return at;
  }

  // The last layer for one candidate, whose messages have the sum `messages` and the weight `weight`.
  struct Pulled {
    float state, messages, weight;
    int32_t slot;
    bool reached;
  };

  __device__ Pulled pull(int32_t node) const {
    Pulled at{0, 0, 1, slot_of(node), false};
    at.weight = for_each_edge(node, int32_t(problem.limits.fan_in), last(), [&](int32_t from, int32_t kind) {
      at.messages += state(last(), from) * vector(last(), view.graph.inverse(kind)), at.reached = true;
    });
    at.messages *= at.weight, at.reached |= at.slot != 0;
    const float old = state(last(), at.slot);
    if (at.reached) at.state = old + fmaxf(0, mix(last(), node, at.messages, old).gained);
    return at;
  }

  // Calls visit(relation, logarithm of 1 + its count) for each relation of a node's row.
  template <class Visit>
  __device__ void for_each_count(int32_t node, Visit&& visit) const {
    for (int32_t run = view.graph.run_offsets[node]; run < view.graph.run_offsets[node + 1]; ++run) {
      const int32_t kind = view.graph.run_relation(run);
      visit(kind, log1pf(float(view.graph.run(run).degree - view.loses(node, kind))));
    }
  }

  __device__ Judged judge(int32_t node, float pulled) const {
    Judged at{0, 0, log1pf(float(view.degree(node))), 0};
    for_each_count(node, [&](int32_t kind, float log) {
      at.first += problem.weights.kind(kind, 0)[lane_number()] * log,
          at.second += problem.weights.kind(kind, 1)[lane_number()] * log;
      if (kind == view.graph.inverse(relation())) at.count = log;
    });
    const auto rest = [&](int half) {
      return own(half, kHeadBias) + own(half, kHeadDegree) * at.degree + own(half, kHeadCount) * at.count +
             own(half, kHeadSeen) * (at.count > 0) + times(pulled, problem.weights.matrix(last() + 1, half));
    };
    at.first += rest(0), at.second += rest(1);
    return at;
  }

  __device__ float score(int32_t node) const {
    const Judged at = judge(node, pull(node).state);
    return kPrior + at.count + warp_sum(fmaxf(0, at.first) * own(0, kHeadOut) + fmaxf(0, at.second) * own(1, kHeadOut));
  }
};

}  // namespace kgdgl
