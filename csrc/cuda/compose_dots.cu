// out[order[j]] = grad[row of j] · φ(first[pairs[j, 0]], second[pairs[j, 1]]): the gradient of the
// weights of compose_rows.
//
// The layout is that of cpu/compose_dots.cpp. A team takes a run of entries, a quad of columns a lane.
#include "cuda/messages.h"
#include "cuda/team.h"

namespace kgdgl {
namespace {

constexpr int kRun = 16;

template <class Op, class T>
__global__ void dot_runs(Team team, Messages<T> messages, const T* grad, float* out) {
  const int64_t begin = team.number() * kRun, width = messages.width;
  for (int64_t row = 0, entry = begin; entry < begin + kRun; ++entry) {
    float dot = 0;
    if (entry < messages.size) {
      row = messages.row_of(entry, row);
      for (int64_t column = team.lane() * kQuad; column < width; column += team.size * kQuad) {
        const Operands<Op, T> message = messages.template operands<Op>(entry, column);
        const Packed<T> slope = load_quad(grad + row * width + column, width - column);
        dot += message.unpacked().dot(slope.unpacked());
      }
    }
    dot = team.reduce(dot);
    if (entry < messages.size && team.lane() == 0) out[messages.order[entry]] = dot;
  }
}

}  // namespace

void compose_dots(const Context& context, int64_t composition, Floats first, Floats second, Floats grad,
                  const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows, int64_t size,
                  int64_t width, float* out) {
  const Team team = Team::covering(divide_up(width, kQuad));
  with_element({first, second, grad}, [&](auto element) {
    using T = decltype(element);
    const Messages<T> messages{
        static_cast<T*>(first.data), static_cast<T*>(second.data), offsets, pairs, order, rows, size, width};
    with_composition(composition, [&](auto op) {
      launch(context, team.each(divide_up(size, kRun)), dot_runs<decltype(op), T>, team, messages,
             static_cast<T*>(grad.data), out);
    });
  });
}
KG_EXPORT(compose_dots);

}  // namespace kgdgl
