// Written once over `Vec`, which RUSHLIGHT_VECTOR_HEADER supplies.
//
// Nothing here may use an inline function of the standard library: the linker keeps one copy of
// each, and could pick the one with instructions that this CPU lacks.
#include "kernels/kernels.h"

#include <math.h>
#include <string.h>

#include RUSHLIGHT_VECTOR_HEADER

namespace rushlight {
namespace {

constexpr int kLanes = Vec::kLanes;
constexpr int kTileRows = 6;

// Combines all lanes into one number.
template <int Distance = kLanes / 2, typename Combine>
float reduce(Vec v, Combine combine) {
  if constexpr (Distance > 0)
    return reduce<Distance / 2>(combine(v, v.swapped<Distance>()), combine);
  return v.first();
}

// exp(x) for x <= 0, to about one part in 10^7. Results too small to matter are exactly zero, so
// that masked positions add nothing and no denormal slows the sums.
Vec exp_of_negative(Vec x) {
  const Vec cutoff = Vec::all(-64.0f);
  // Adding this rounds to a whole number, which lands in the low bits with the exponent's bias.
  const Vec rounder = Vec::all(12582912.0f + 127.0f);
  const Vec rounded = fma(x, Vec::all(1.44269504f), rounder);
  const Vec whole = rounded - rounder;
  const Vec rest = fma(whole, Vec::all(2.12194440e-4f), fma(whole, Vec::all(-0.693359375f), x));
  Vec series = fma(Vec::all(1.0f / 720), rest, Vec::all(1.0f / 120));
  series = fma(series, rest, Vec::all(1.0f / 24));
  series = fma(series, rest, Vec::all(1.0f / 6));
  series = fma(series, rest, Vec::all(0.5f));
  series = fma(series, rest, Vec::all(1.0f));
  series = fma(series, rest, Vec::all(1.0f));
  return zero_where_below(x, cutoff, series * low_bits_as_exponent(rounded));
}

// out[r][column + n] = sum over k of left[r][k] * right[k][n], with k rising for every element.
template <int Rows, int Vectors>
void multiply_tile(const float* const* left, const float* right, int right_stride, int depth,
                   float* const* out, int column) {
  Vec sums[Rows][Vectors];
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < Vectors; ++v) sums[r][v] = Vec::all(0.0f);
  }
  for (int64_t k = 0; k < depth; ++k, right += right_stride) {
    Vec loaded[Vectors];
    for (int v = 0; v < Vectors; ++v) loaded[v] = Vec::load(right + v * kLanes);
    for (int r = 0; r < Rows; ++r) {
      const Vec factor = Vec::all(left[r][k]);
      for (int v = 0; v < Vectors; ++v) sums[r][v] = fma(factor, loaded[v], sums[r][v]);
    }
  }
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < Vectors; ++v) sums[r][v].store(out[r] + column + v * kLanes);
  }
}

// The same for all `width` columns of `right`, in the widest tiles that fit the registers.
template <int Rows, int Vectors = (Rows * 4 <= Vec::kAccumulators ? 4 : 2)>
void multiply(const float* const* left, const float* right, int width, int depth, float* const* out,
              int column, int done = 0) {
  for (; done + Vectors * kLanes <= width; done += Vectors * kLanes) {
    multiply_tile<Rows, Vectors>(left, right + done, width, depth, out, column + done);
  }
  if constexpr (Vectors > 1)
    multiply<Rows, Vectors / 2>(left, right, width, depth, out, column, done);
}

// Turns `width` scores into weights. Those from `visible` on become zero.
void weigh(float* scores, const float* mask, int visible, int width, Partial& result) {
  if (mask) {
    for (int i = 0; i < visible; ++i) scores[i] += mask[i];
  }
  for (int i = visible; i < width; ++i) scores[i] = -INFINITY;
  Vec peaks = Vec::all(-INFINITY);
  for (int i = 0; i < width; i += kLanes) peaks = max(peaks, Vec::load(scores + i));
  result.peak = reduce(peaks, [](Vec a, Vec b) { return max(a, b); });
  const Vec peak = Vec::all(result.peak == -INFINITY ? 0.0f : result.peak);
  Vec totals = Vec::all(0.0f);
  for (int i = 0; i < width; i += kLanes) {
    const Vec weights = exp_of_negative(Vec::load(scores + i) - peak);
    weights.store(scores + i);
    totals = totals + weights;
  }
  result.total = reduce(totals, [](Vec a, Vec b) { return a + b; });
}

template <int Rows>
void attend_tile(const KeyValueSpan& span, const QueryRow* rows, Partial* results) {
  alignas(64) float storage[Rows][kSpan];
  float *scores[Rows], *weighted[Rows];
  const float* queries[Rows];
  int visible[Rows], furthest = 0;
  for (int r = 0; r < Rows; ++r) {
    const int64_t ahead = rows[r].visible - span.first_position;
    visible[r] = ahead < 0 ? 0 : ahead > kSpan ? kSpan : static_cast<int>(ahead);
    if (visible[r] > furthest) furthest = visible[r];
    scores[r] = storage[r];
    queries[r] = rows[r].query;
    weighted[r] = results[r].weighted;
  }
  int width = 0;
  for (; width < furthest; width += kKeyBlock) {
    const float* block = span.keys + width * span.head_size;
    multiply<Rows>(queries, block, kKeyBlock, span.head_size, scores, width);
  }
  for (int r = 0; r < Rows; ++r) {
    const float* mask = rows[r].mask ? rows[r].mask + span.first_position : nullptr;
    weigh(scores[r], mask, visible[r], width, results[r]);
  }
  multiply<Rows>(scores, span.values, span.value_stride, furthest, weighted, 0);
}

template <int Rows = kTileRows>
void attend(const KeyValueSpan& span, const QueryRow* rows, int count, Partial* results) {
  for (; count >= Rows; count -= Rows, rows += Rows, results += Rows) {
    attend_tile<Rows>(span, rows, results);
  }
  if constexpr (Rows > 1) attend<Rows - 1>(span, rows, count, results);
}

void merge(Partial& sum, const Partial& next, int value_stride) {
  if (next.total == 0.0f) return;
  const bool rises = next.peak > sum.peak;
  const float shrink = expf(rises ? sum.peak - next.peak : next.peak - sum.peak);
  const float old_share = rises ? shrink : 1.0f, new_share = rises ? 1.0f : shrink;
  for (int i = 0; i < value_stride; i += kLanes) {
    const Vec old = Vec::load(sum.weighted + i) * Vec::all(old_share);
    fma(Vec::load(next.weighted + i), Vec::all(new_share), old).store(sum.weighted + i);
  }
  sum.total = sum.total * old_share + next.total * new_share;
  if (rises) sum.peak = next.peak;
}

// The butterflies between lanes that are `Distance` or more apart.
template <int Distance = 1>
Vec butterflies(Vec v) {
  if constexpr (Distance < kLanes) {
    float signs[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) signs[lane] = lane & Distance ? -1.0f : 1.0f;
    return butterflies<Distance * 2>(fma(v, Vec::load(signs), v.swapped<Distance>()));
  }
  return v;
}

void hadamard(float* row, int64_t size) {
  const Vec scale = Vec::all(1.0f / sqrtf(static_cast<float>(size)));
  if (size < kLanes) {
    float padded[kLanes] = {};
    memcpy(padded, row, size * sizeof(float));
    (butterflies(Vec::load(padded)) * scale).store(padded);
    memcpy(row, padded, size * sizeof(float));
    return;
  }
  for (int64_t i = 0; i < size; i += kLanes)
    (butterflies(Vec::load(row + i)) * scale).store(row + i);
  for (int64_t distance = kLanes; distance < size; distance *= 2) {
    for (float* low = row; low < row + size; low += 2 * distance) {
      for (int64_t i = 0; i < distance; i += kLanes) {
        const Vec a = Vec::load(low + i), b = Vec::load(low + distance + i);
        (a + b).store(low + i);
        (a - b).store(low + distance + i);
      }
    }
  }
}

void widen_half(const uint16_t* from, float* to, int64_t count) {
  for (; count >= kLanes; count -= kLanes, from += kLanes, to += kLanes) {
    Vec::load_half(from).store(to);
  }
  if (count == 0) return;
  uint16_t narrow[kLanes] = {};
  float wide[kLanes];
  memcpy(narrow, from, count * sizeof(uint16_t));
  Vec::load_half(narrow).store(wide);
  memcpy(to, wide, count * sizeof(float));
}

}  // namespace

const Kernels kernels::RUSHLIGHT_VECTOR_PATH = {Vec::kName, attend<>, merge, hadamard, widen_half};

}  // namespace rushlight
