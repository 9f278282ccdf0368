// The gradients of the path model's weights.
//
// The layout and the loss are those of cpu/path_gradients.cpp, with one copy of the gradients, to which warps add
// atomically. scratch: [blocks, words]. A block takes a query at a time, forward and back.
#include "cuda/path_forward.h"

namespace kgdgl {
namespace {

__device__ void add(float* row, float value) { atomicAdd(row + lane_number(), value); }

// matrix += the outer product of two rows.
__device__ void add_outer_product(float row, float slope, float* matrix) {
#pragma unroll 4
  for (int k = 0; k < kWidth; ++k) add(matrix + k * kWidth, __shfl_sync(~0u, row, k) * slope);
}

struct Backward {
  const PathPass& pass;
  const PathWeights<float>& grads;
  const float* transposed;

  // The slope of a state that a layer reads. Layers take turns with two arrays.
  __device__ float& slope_of(int layer, int32_t slot) const {
    return pass.cell(pass.scratch.slopes, layer % 2 * pass.scratch.slots + slot);
  }

  __device__ float& vector_slope(int32_t kind) const {
    return pass.cell(pass.scratch.slopes, 2 * pass.scratch.slots + kind);
  }

  // Every node adds to the matrices, so a block sums its own before it adds them to everyone's.
  __device__ float* matrix_slope(int layer, int which) const {
    return pass.floats(pass.scratch.matrices) + (2 * layer + which) * kMatrix;
  }

  __device__ float back(float slope, int layer, int which) const {
    return times(slope, transposed + (2 * layer + which) * kMatrix);
  }

  __device__ void clear(int layer) const {
    for (int32_t slot = threadIdx.x / kWarp; slot < pass.reached(layer); slot += block_warps()) slope_of(layer, slot) = 0;
    for (int32_t kind = threadIdx.x / kWarp; kind < pass.view.graph.num_relations; kind += block_warps())
      vector_slope(kind) = 0;
    __syncthreads();
  }

  // From the slope of a score to that of the candidate's state.
  __device__ float through_head(int32_t node, float state, float slope) const {
    const Judged at = pass.judge(node, state);
    float of_state = 0;
#pragma unroll 1
    for (int half = 0; half < 2; ++half) {
      const auto own = [&](HeadRow row, float value) { add(grads.head_row(pass.query, half, row), value); };
      const float hidden = half ? at.second : at.first, inner = hidden > 0 ? slope * pass.own(half, kHeadOut) : 0.f;
      own(kHeadOut, fmaxf(0, hidden) * slope), own(kHeadBias, inner), own(kHeadDegree, inner * at.degree);
      own(kHeadCount, inner * at.count), own(kHeadSeen, inner * (at.count > 0));
      pass.for_each_count(node, [&](int32_t kind, float log) { add(grads.kind(kind, half), inner * log); });
      add_outer_product(state, inner, matrix_slope(pass.last() + 1, half));
      of_state += back(inner, pass.last() + 1, half);
    }
    return of_state;
  }

  // From the slope of a node's new state to that of its messages' sum.
  __device__ float through_update(int layer, int32_t node, int32_t slot, float messages, float slope) const {
    const auto own = [&](LayerRow row, float value) { add(grads.layer_row(pass.query, layer, row), value); };
    const float old = pass.old_state(layer, slot);
    const Mixed at = pass.mix(layer, node, messages, old);
    const float outer = at.gained > 0 ? slope : 0.f, gained = outer * pass.own(layer, kGain), root = sqrtf(at.inverse);
    const float of_inverse = warp_sum(gained * at.mixed + outer * pass.own(layer, kSize) * (.5f / root));
    const float inner = gained * at.inverse - at.mixed * (of_inverse * at.inverse * at.inverse * at.inverse / kWidth);
    own(kGain, outer * at.mixed * at.inverse), own(kShift, outer), own(kSize, outer * root);
    own(kBias, inner), own(kDegree, inner * at.log);
    add_outer_product(at.scaled, inner, matrix_slope(layer, 0));
    if (slot && slot < pass.reached(layer)) {
      add_outer_product(old, inner, matrix_slope(layer, 1));
      atomicAdd(&slope_of(layer, slot), slope + back(inner, layer, 1));
    }
    const float scaled = back(inner, layer, 0);
    own(kSum, scaled * messages), own(kRoot, scaled * messages * at.root),
        own(kMean, scaled * messages * at.root * at.root);
    return scaled * pass.scale(layer, at.root);
  }

  __device__ void through_message(int layer, Message taken, float state, float vector, float slope) const {
    if (slope == 0) return;
    atomicAdd(&slope_of(layer, taken.from), slope * vector);
    atomicAdd(&vector_slope(taken.kind), slope * state);
  }

  // slope: of the score, or without a head, a lane's of the state.
  __device__ void through_candidate(int32_t node, float slope) const {
    const PathPass::Pulled at = pass.pull(node);
    if (grads.kinds) slope = through_head(node, at.state, slope);
    if (!at.reached) return;
    slope = through_update(pass.last(), node, at.slot, at.messages, slope) * at.weight;
    pass.for_each_received(node, [&](Message taken, float state, float vector, float) {
      through_message(pass.last(), taken, state, vector, slope);
    });
  }

  __device__ void through_push(int layer) const {
    clear(layer);
    for (int32_t slot = 1 + threadIdx.x / kWarp; slot < pass.reached(layer + 1); slot += block_warps())
      if (float& slope = slope_of(layer + 1, slot); __any_sync(~0u, slope != 0))
        slope = through_update(layer, pass.node_in(slot), slot, pass.sum(layer, slot), slope);
    __syncthreads();
    pass.for_each_sent(
        layer, [&](Message taken) { return slope_of(layer + 1, taken.to); },
        [&](Message taken, float state, float vector, float slope) {
          through_message(layer, taken, state, vector, slope);
        });
  }

  __device__ void through_vectors(int layer) const {
    __syncthreads();
    const PathWeights<const float>& weights = pass.problem.weights;
    for (int32_t kind = threadIdx.x / kWarp; kind < pass.view.graph.num_relations; kind += block_warps()) {
      const float slope = vector_slope(kind);
      if (!__any_sync(~0u, slope != 0)) continue;
      for (int j = 0; j < weights.rank; ++j) {
        add(grads.vectors(kind, layer) + j * kWidth, slope * weights.layer_row(pass.query, layer, kMix)[j]);
        const float of_share = warp_sum(slope * weights.vectors(kind, layer)[j * kWidth + lane_number()]);
        if (lane_number() == j) add(grads.layer_row(pass.query, layer, kMix), of_share);
      }
      if (kind == pass.relation()) add(grads.layer_row(pass.query, layer, kSame), slope);
      if (kind == pass.view.graph.inverse(pass.relation())) add(grads.layer_row(pass.query, layer, kInverse), slope);
    }
    __syncthreads();
  }
};

// Leaves the slopes of a query's scores in the scratch memory, and returns its loss.
__device__ float soften(const PathPass& pass, const float* corrections, float kept) {
  const int32_t *ids = pass.problem.candidates.of(pass.query), columns = int32_t(pass.problem.candidates.size);
  float* logits = pass.floats(pass.scratch.scores);
  for (int32_t column = threadIdx.x / kWarp; column < columns; column += block_warps()) {
    const float score = ids[column] < 0 ? -INFINITY : pass.score(ids[column]) + (column ? corrections[column] : 0.f);
    if (lane_number() == 0) logits[column] = score;
  }
  __syncthreads();
  const float answer = logits[0];
  float top = -1e30f, total = 0;
  for (int32_t column = 1 + threadIdx.x; column < columns; column += blockDim.x) top = fmaxf(top, logits[column]);
  top = reduce_block(top, shared_memory<float>(), Max{});
  for (int32_t column = 1 + threadIdx.x; column < columns; column += blockDim.x) total += expf(logits[column] - top);
  total = reduce_block(total, shared_memory<float>());
  const PathLoss loss(answer, corrections[0], top + logf(total));
  for (int32_t column = threadIdx.x; column < columns; column += blockDim.x) {
    const float share = expf(logits[column] - top) / fmaxf(total, 1);
    logits[column] = column ? loss.slope(share, kept, pass.problem.limits.seed, pass.query, column) : loss.answer_slope;
  }
  return loss.value;
}

__global__ void __launch_bounds__(kPathBlock)
    find_gradients(PathProblem problem, Scratch scratch, int64_t blocks, const float* transposed, const float* given,
                   float kept, float* losses, PathWeights<float> grads) {
  const int32_t columns = int32_t(problem.candidates.size), values = 2 * kMatrix * int32_t(grads.layers + !!grads.kinds);
  float* matrices = reinterpret_cast<float*>(scratch.words + blockIdx.x * scratch.total + scratch.matrices);
  for (int32_t at = threadIdx.x; at < values; at += blockDim.x) matrices[at] = 0;
  for (int32_t query = blockIdx.x; query < problem.queries.size; query += blocks) {
    const PathPass pass{problem, scratch, query};
    const Backward backward{pass, grads, transposed};
    pass.spread();
    if (grads.kinds)
      if (const float loss = soften(pass, given + int64_t(query) * columns, kept); threadIdx.x == 0) losses[query] = loss;
    backward.clear(pass.last());
    for (int32_t column = threadIdx.x / kWarp; column < columns; column += block_warps()) {
      const int32_t node = problem.candidates.of(query)[column];
      const float slope = grads.kinds ? pass.floats(scratch.scores)[column]
                                      : given[(int64_t(query) * columns + column) * kWidth + lane_number()];
      if (node >= 0 && __any_sync(~0u, slope != 0)) backward.through_candidate(node, slope);
    }
    for (int layer = pass.last(); layer >= 0; --layer) {
      if (layer < pass.last()) backward.through_push(layer);
      backward.through_vectors(layer);
    }
    if (threadIdx.x < kWarp) add(grads.start(query), backward.slope_of(0, 1));
  }
  for (int32_t at = threadIdx.x; at < values; at += blockDim.x) atomicAdd(grads.matrices + at, matrices[at]);
}

}  // namespace

void path_gradients(const Context& context, KG_PATH_PARAMETERS, const float* transposed, const float* given,
                    double kept, int64_t, float* losses, float* of_own, float* of_basis, float* of_matrices,
                    float* of_kinds) {
  const PathProblem problem = KG_PATH_PROBLEM;
  const Scratch layout(problem, scratch, words, columns);
  launch(context, layout.grid(blocks), find_gradients, problem, layout, blocks, transposed, given, float(kept), losses,
         PathWeights<float>{of_own, of_basis, of_matrices, of_kinds, layers, rank});
}
KG_EXPORT(path_gradients);

}  // namespace kgdgl
