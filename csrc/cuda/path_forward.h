// One query's pass through the path model, by one block. A warp takes a node, and a lane one value of its state.
//
// The layers are those of cpu/path_forward.h, but a hash table gives the frontier's slots, so that a block's scratch
// memory does not depend on the number of nodes. Slots come in no fixed order, and messages add atomically.
// A layer lists its messages first, so that the warps share a hub's, and the way back needs no search.
#pragma once

#include <algorithm>

#include "core/paths.h"
#include "cuda/team.h"

namespace kgdgl {

static_assert(kWidth == kWarp);

// A step has about one query for each multiprocessor, so a query takes as many threads as its registers allow.
constexpr int kPathBlock = 768;
constexpr int kMessagesInFlight = 2;

// From a slot to a slot, by a relation. It is no message if `from` is 0.
struct Message {
  int32_t from, to, kind;
};

// Where things lie in a block's scratch memory, in words. `_scratch` in kgdgl/ops/paths.py allows for it.
struct Scratch {
  int32_t* words;
  int32_t slots, cells, room;  // of the frontier, of its hash table, and for a layer's messages
  int32_t sizes, keys, values, nodes, vectors, states, sums, slopes, matrices, scores, messages;
  int64_t total;

  Scratch(const PathProblem& problem, int32_t* memory, int64_t available, int64_t columns) : words(memory), total(0) {
    const int64_t layers = problem.weights.layers, relations = problem.queries.graph.num_relations;
    const int64_t most = 2 + std::min(problem.queries.graph.num_nodes, (layers - 1) * (problem.limits.budget + 1));
    const auto take = [&](int64_t size) { return int32_t(std::exchange(total, total + size)); };
    slots = int32_t(most), cells = 2 * slots;
    states = take(layers * most * kWidth), sums = take(layers * most * kWidth),
    slopes = take((2 * most + relations) * kWidth), matrices = take(2 * (layers + 1) * kMatrix);
    vectors = take(layers * relations * kWidth), keys = take(cells), values = take(cells), nodes = take(slots);
    sizes = take(3 * layers), scores = take(columns), messages = take(0);
    if (total > available || available > INT32_MAX)
      throw std::invalid_argument("the path kernels' scratch memory does not fit");
    room = int32_t((available - total) / 3 / std::max<int64_t>(1, layers - 1)), total = available;
  }

  // A small frontier would leave most warps idle.
  Grid grid(int64_t blocks) const {
    const int warps = std::clamp(slots / 16, 2, kPathBlock / kWarp);
    return {blocks, 4 * warps, warps * kWarp};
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
  if (!__any_sync(~0u, row != 0)) return sum;  // as for most nodes' old states
#pragma unroll 8
  for (int k = 0; k < kWidth; ++k) sum += __shfl_sync(~0u, row, k) * matrix[k * kWidth + lane_number()];
  return sum;
}

struct PathPass {
  const PathProblem& problem;
  const Scratch& scratch;
  const int32_t query;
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

  // Before a layer: the end of the frontier's slots, the end of its senders', and how many messages they send.
  __device__ int32_t& reached(int layer) const { return words[scratch.sizes + 3 * layer]; }

  __device__ int32_t& senders(int layer) const { return words[scratch.sizes + 3 * layer + 1]; }

  __device__ int32_t& sent(int layer) const { return words[scratch.sizes + 3 * layer + 2]; }

  __device__ Message& message(int layer, int32_t number) const {
    return reinterpret_cast<Message*>(words + scratch.messages)[layer * scratch.room + number];
  }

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

  // Each lane brings a message. For each in turn, the whole warp calls visit(message, its sender's state, its relation's
  // vector, load(message)).
  template <class Load, class Visit>
  __device__ void take_turns(int layer, Message own, Load&& load, Visit&& visit) const {
    for (unsigned left = __ballot_sync(~0u, own.from); left;) {
      Message taken[kMessagesInFlight] = {};
      float loaded[kMessagesInFlight][3];
#pragma unroll
      for (int i = 0; i < kMessagesInFlight; ++i, left &= left - 1) {
        if (!left) continue;
        const auto of_next = [&](int32_t value) { return __shfl_sync(~0u, value, __ffs(left) - 1); };
        const Message next = taken[i] = {of_next(own.from), of_next(own.to), of_next(own.kind)};
        loaded[i][0] = state(layer, next.from), loaded[i][1] = vector(layer, next.kind), loaded[i][2] = load(next);
      }
#pragma unroll
      for (int i = 0; i < kMessagesInFlight; ++i)
        if (taken[i].from) visit(taken[i], loaded[i][0], loaded[i][1], loaded[i][2]);
    }
  }

  // The block takes turns over the messages of a layer before the last.
  template <class Load, class Visit>
  __device__ void for_each_sent(int layer, Load&& load, Visit&& visit) const {
    const int32_t count = sent(layer);
    for (int32_t first = threadIdx.x / kWarp; first < count; first += blockDim.x) {
      const int32_t number = first + lane_number() * block_warps();
      take_turns(layer, number < count ? message(layer, number) : Message{}, load, visit);
    }
  }

  // A warp takes turns over a candidate's sampled edges from the frontier. Returns how many edges each stands for.
  template <class Visit>
  __device__ float for_each_received(int32_t node, Visit&& visit) const {
    const EvenSample sample(view.graph.row(node), int32_t(problem.limits.fan_in), problem.limits.seed, node, last());
    for (int32_t first = 0; first < sample.size; first += kWarp) {
      Message own{};
      if (const int64_t place = sample[first + lane_number()];
          first + lane_number() < sample.size && !view.hides(node, place))
        own = {slot_of(view.graph.neighbor(place)), 0, view.graph.inverse(view.graph.relation(place))};
      take_turns(last(), own, [](Message) { return 0.f; }, visit);
    }
    return sample.weight;
  }

  // Runs every layer but the last.
  __device__ void spread() const {
    __syncthreads();
    for (int32_t at = threadIdx.x; at < scratch.cells; at += blockDim.x) words[scratch.keys + at] = -1;
    for (int layer = 0; layer <= last(); ++layer)
      for (int32_t kind = threadIdx.x / kWarp; kind < view.graph.num_relations; kind += block_warps())
        vector(layer, kind) = made_vector(layer, kind);
    __syncthreads();
    if (threadIdx.x == 0) reached(0) = 1, admit(view.subject, &reached(0));
    if (threadIdx.x < kWarp) state(0, 0) = 0, state(0, 1) = problem.weights.start(query)[lane_number()];
    __syncthreads();
    for (int layer = 0; layer < last(); ++layer) list_edges(layer), widen(layer), push(layer);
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

  // Samples the edges that a layer's messages take. For now, a message's `kind` is its edge's place.
  __device__ void list_edges(int layer) const {
    const int32_t end = problem.limits.can_all_send(reached(layer) - 1) ? reached(layer) : senders(layer - 1);
    const int32_t k = problem.limits.fan_out([&](int32_t most) {
      int32_t total = 0;
      for (int32_t slot = 1 + threadIdx.x; slot < end; slot += blockDim.x)
        total += min(view.graph.row(node_in(slot)).degree, most);
      return reduce_block(total, shared_memory<int32_t>());
    });
    if (threadIdx.x == 0) senders(layer) = end, sent(layer) = 0, reached(layer + 1) = reached(layer);
    __syncthreads();
    for (int32_t from = 1 + threadIdx.x; from < end; from += blockDim.x) {
      const EvenSample sample(view.graph.row(node_in(from)), k, problem.limits.seed, node_in(from), layer);
      Message* own = &message(layer, atomicAdd(&sent(layer), sample.size));
      for (int32_t draw = 0; draw < sample.size; ++draw) own[draw].from = from, own[draw].kind = int32_t(sample[draw]);
    }
    __syncthreads();
  }

  // Gives slots to the nodes that the listed edges reach, and completes the messages.
  __device__ void widen(int layer) const {
    for (int32_t number = threadIdx.x; number < sent(layer); number += blockDim.x) {
      Message& own = message(layer, number);
      if (view.hides(node_in(own.from), own.kind)) own.from = 0;
      else admit(view.graph.neighbor(own.kind), &reached(layer + 1));
    }
    __syncthreads();
    for (int32_t number = threadIdx.x; number < sent(layer); number += blockDim.x) {
      Message& own = message(layer, number);
      own = {own.from, slot_of(view.graph.neighbor(own.kind)), view.graph.relation(own.kind)};
    }
  }

  __device__ void push(int layer) const {
    const int32_t warp = threadIdx.x / kWarp, end = reached(layer + 1);
    for (int32_t slot = warp; slot < end; slot += block_warps()) sum(layer, slot) = 0;
    __syncthreads();
    for_each_sent(
        layer, [](Message) { return 0.f; },
        [&](Message taken, float state, float vector, float) { atomicAdd(&sum(layer, taken.to), state * vector); });
    __syncthreads();
    for (int32_t slot = warp; slot < end; slot += block_warps()) {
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
    at.weight = for_each_received(
        node, [&](Message, float state, float vector, float) { at.messages += state * vector, at.reached = true; });
    at.messages *= at.weight, at.reached |= at.slot != 0;
    const float old = state(last(), at.slot);
    if (at.reached) at.state = old + fmaxf(0, mix(last(), node, at.messages, old).gained);
    return at;
  }

  // Calls visit(relation, logarithm of 1 + its count) for each relation of a node's row.
  template <class Visit>
  __device__ void for_each_count(int32_t node, Visit&& visit) const {
    const int32_t end = view.graph.run_offsets[node + 1];
    for (int32_t first = view.graph.run_offsets[node]; first < end; first += kWarp) {
      const int32_t run = min(first + lane_number(), end - 1), kind = view.graph.run_relation(run);
      const float log = log1pf(float(view.graph.run(run).degree - view.loses(node, kind)));
#pragma unroll 2
      for (int turn = 0; turn < min(kWarp, end - first); ++turn)
        visit(__shfl_sync(~0u, kind, turn), __shfl_sync(~0u, log, turn));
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
