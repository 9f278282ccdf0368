// out[row] = Σ weights[order[j]] φ(first[pairs[j, 0]], second[pairs[j, 1]]) over the row's entries j.
//
// first, second: [*, width]; out: [rows, width]; offsets: [rows + 1], from 0 to size; weights may be null.
// Work is cut into runs of `run` entries whatever the rows' lengths, so a hub is shared among threads.
// A row that crosses a cut leaves its pieces in partials [runs, 2, width] (0: the piece that continues a
// row, 1: the piece that begins one), and a second pass adds them in order. Nothing depends on the
// number of threads. Sums stay in registers, a tile of columns at a time.
#include "cpu/pairs.h"
#include "cpu/parallel.h"

namespace kgdgl {
namespace {

constexpr int kMaxRun = 1024;
constexpr int kTile = 4;    // spans summed at once
constexpr int kAhead = 16;  // entries between a prefetch and its use

template <class T>
struct Term {
  const T *first, *second;
  float weight;
};

// Sums columns [at, at + spans * kSpan). The last span moves back, over columns already done, to fit the row.
template <class Op, int spans, class T>
void sum_tile(const Term<T>* term, const Term<T>* end, int64_t at, int64_t width, float* out) {
  Pair<Vec> sums[spans] = {};
  const int64_t last = std::min(at + (spans - 1) * kSpan, width - kSpan);
  auto column = [&](int span) { return span == spans - 1 ? last : at + span * kSpan; };
  for (; term < end; ++term) {
#pragma GCC unroll 4
    for (int span = 0; span < spans; ++span) {
      for (int line = 0; line < kSpan; line += 64 / sizeof(T)) {
        __builtin_prefetch(term[kAhead].first + column(span) + line);
        __builtin_prefetch(term[kAhead].second + column(span) + line);
      }
      const auto message = Op::of(load_pair<Op::kComplex>(term->first + column(span)),
                                  load_pair<Op::kComplex>(term->second + column(span)));
      sums[span].even += term->weight * message.even;
      sums[span].odd += term->weight * message.odd;
    }
  }
#pragma GCC unroll 4
  for (int span = 0; span < spans; ++span) store_pair<Op::kComplex, T>(out + column(span), sums[span]);
}

template <class Op, class T>
void sum_narrow(const Term<T>* term, const Term<T>* end, int width, float* out) {
  Pair<Vec> sum = {};
  for (; term < end; ++term) {
    const auto message = Op::of(load_pair<Op::kComplex>(term->first, width),
                                load_pair<Op::kComplex>(term->second, width));
    sum.even += term->weight * message.even;
    sum.odd += term->weight * message.odd;
  }
  float whole[kSpan];
  store_pair<Op::kComplex, T>(whole, sum);
  std::copy_n(whole, width, out);
}

template <class Op, class T>
void sum_terms(const Term<T>* begin, const Term<T>* end, int64_t width, float* out) {
  if (width < kSpan) return sum_narrow<Op>(begin, end, int(width), out);
  for (int64_t at = 0; at < width; at += kTile * kSpan) {
    switch ((width - at + kSpan - 1) / kSpan) {
      case 1: sum_tile<Op, 1>(begin, end, at, width, out); break;
      case 2: sum_tile<Op, 2>(begin, end, at, width, out); break;
      case 3: sum_tile<Op, 3>(begin, end, at, width, out); break;
      default: sum_tile<Op, kTile>(begin, end, at, width, out);
    }
  }
}

template <class T>
struct RowSums {
  void (*sum)(const Term<T>*, const Term<T>*, int64_t, float*);
  const T *first, *second;
  const float* weights;
  const int64_t* offsets;
  const int32_t *pairs, *order;
  int64_t rows, size, width, run;
  float* partials;
  T* out;

  float* partial(int64_t number, bool begins) const { return partials + (2 * number + begins) * width; }

  // The first row that begins at or after an entry.
  int64_t row_from(int64_t entry) const { return std::lower_bound(offsets, offsets + rows, entry) - offsets; }

  void write(int64_t row, const float* values) const {
    T* to = out + row * width;
    for_each_vector(width, [&](int64_t at, int count) { store(to + at, load(values + at, count), count); });
  }

  // Lists the entries with a weight; entry begin + i would be terms[places[i]].
  void gather(int64_t begin, int64_t end, Term<T>* terms, int* places) const {
    float factors[kMaxRun];  // read ahead, so that the places below do not wait on cache misses
    for (int64_t j = begin; j < end; ++j) factors[j - begin] = weights ? weights[order[j]] : 1.f;
    int count = 0;
    for (int64_t j = begin; j < end; ++j) {
      places[j - begin] = count;
      const float weight = factors[j - begin];
      terms[count] = {first + pairs[2 * j] * width, second + pairs[2 * j + 1] * width, weight};
      count += weight != 0;
    }
    places[end - begin] = count;
    std::fill_n(terms + count, kAhead, Term<T>{first, second, 0});
  }

  void sum_run(int64_t number) const {
    const int64_t begin = number * run, end = std::min(size, begin + run);
    Term<T> terms[kMaxRun + kAhead];
    int places[kMaxRun + 1];
    gather(begin, end, terms, places);
    auto sum_piece = [&](int64_t from, int64_t to, float* into) {
      sum(terms + places[from - begin], terms + places[std::min(to, end) - begin], width, into);
    };
    int64_t row = row_from(begin);
    if (offsets[row] > begin) sum_piece(begin, offsets[row], partial(number, false));
    float* scratch = partial(number, true);
    for (; row < rows && offsets[row] < begin + run; ++row) {
      if (offsets[row + 1] > end) return sum_piece(offsets[row], end, scratch);
      if constexpr (std::is_same_v<T, float>) {
        sum_piece(offsets[row], offsets[row + 1], out + row * width);
      } else {
        sum_piece(offsets[row], offsets[row + 1], scratch);
        write(row, scratch);
      }
    }
  }

  // Finishes the row that begins in this run and ends in a later one, if there is one.
  void join_pieces(int64_t number) const {
    const int64_t cut = (number + 1) * run, row = row_from(cut) - 1;
    if (offsets[row] < number * run || offsets[row + 1] <= cut) return;
    float* total = partial(number, true);
    for (int64_t later = number + 1; later * run < offsets[row + 1]; ++later) {
      const float* piece = partial(later, false);
      for (int64_t column = 0; column < width; ++column) total[column] += piece[column];
    }
    write(row, total);
  }
};

}  // namespace

// There are size / run + 1 runs, so that empty rows at the very end have one too.
void compose_rows(const Context& context, int64_t composition, Floats first, Floats second, const float* weights,
                  const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows, int64_t size,
                  int64_t width, int64_t run, float* partials, Floats out) {
  if (run < 1 || run > kMaxRun) throw std::invalid_argument("a run is 1 to 1024 entries");
  if (!rows || !width) return;
  with_element([&](auto element) {
    using T = decltype(element);
    RowSums<T> sums{nullptr, static_cast<T*>(first.data), static_cast<T*>(second.data), weights, offsets, pairs,
                    order, rows, size, width, run, partials, static_cast<T*>(out.data)};
    with_composition(composition, [&](auto op) { sums.sum = sum_terms<decltype(op), T>; });
    parallel_for(context, size / run + 1, 1 + 8 * rows_per_run(width) / run, [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) sums.sum_run(number);
    });
    parallel_for(context, size / run, rows_per_run(width), [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) sums.join_pieces(number);
    });
  }, first, second, out);
}
KG_EXPORT(compose_rows);

}  // namespace kgdgl
