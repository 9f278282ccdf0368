// Asking for a node's edges before they are needed. The path kernels would otherwise spend half their time waiting.
#pragma once

#include "core/adjacency.h"

namespace kgdgl {

constexpr int32_t kAhead = 6;  // nodes

// These must be inlined: GCC deletes a call to a function that does nothing but prefetch.
KG_HOST_DEVICE void fetch_offsets(const Adjacency& graph, int32_t node) {
  __builtin_prefetch(graph.offsets + node), __builtin_prefetch(graph.run_offsets + node);
}

// For a scan, which goes on through the next nodes' rows when all nodes are candidates.
KG_HOST_DEVICE void fetch_past(const int32_t* at) {
  __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(at) + 2048));
}

// The start of a row.
KG_HOST_DEVICE void fetch_row(const Adjacency& graph, Span row) {
  for (int32_t part = 0; part < 4; ++part)
    __builtin_prefetch(graph.pairs + 2 * (row.begin + int64_t(part) * (row.degree < 24 ? row.degree : 24) / 3));
}

KG_HOST_DEVICE void fetch_edges(const Adjacency& graph, int32_t node) {
  fetch_row(graph, graph.row(node));
  __builtin_prefetch(graph.runs + 2 * int64_t(graph.run_offsets[node]));
  __builtin_prefetch(graph.runs + 2 * int64_t(graph.run_offsets[node + 1]));
}

}  // namespace kgdgl
