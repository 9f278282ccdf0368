// The rows that a fan-out for each relation draws for: one for each node and each relation that has draws.
//
// nodes: [size]; offsets, relations: as Groups in kgdgl/sampling/pool.py; columns: [R], a relation's column or -1;
// firsts: [width + 1], where each column's draws begin among a node's. grid: [size, width], a group or -1;
// starts: [size * width + 1]. An item is a node, and one more writes the last start.
#pragma once

namespace kgdgl {

void relation_grid(const Context& context, const int64_t* nodes, const int64_t* offsets, const int64_t* relations,
                   const int64_t* columns, const int64_t* firsts, int64_t size, int64_t width, int64_t* grid,
                   int64_t* starts) {
  for_each_item(context, size + 1, 1, width, KG_BODY(int64_t, int64_t row) {
    const int64_t start = row * firsts[width];
    if (row == size) {
      starts[row * width] = start;
      return;
    }
    int64_t* own = grid + row * width;
    for (int64_t column = 0; column < width; ++column) own[column] = -1, starts[row * width + column] = start + firsts[column];
    for (int64_t group = offsets[nodes[row]], end = offsets[nodes[row] + 1]; group < end; ++group)
      if (const int64_t column = columns[relations[group]]; column >= 0) own[column] = group;
  });
}
KG_EXPORT(relation_grid);

}  // namespace kgdgl
