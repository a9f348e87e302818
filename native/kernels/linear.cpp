// Written once over `Vec`, `Bytes` and `ByteSum`, which RUSHLIGHT_BYTES_HEADER supplies. As in
// kernels.cpp, nothing here may use an inline function of the standard library.
#include "kernels/linear.h"

#include <math.h>

#include RUSHLIGHT_BYTES_HEADER
#include "kernels/linear_tiles.h"
#ifdef __AMX_INT8__
#include "kernels/linear_amx.h"
#endif

namespace rushlight {
namespace {

template <int Distance = kLanes / 2>
float largest(Vec v) {
  if constexpr (Distance > 0) return largest<Distance / 2>(max(v, v.swapped<Distance>()));
  return v.first();
}

// Chooses a row's scale and zero point as XNNPACK does.
void quantize(const LinearShape& shape, const float* from, const QuantizedRows& to, int64_t row) {
  const int depth = shape.depth, group = shape.group;
  const Vec zero = Vec::all(0.0f);
  Vec highs[2] = {zero, zero}, lows[2] = {zero, zero};
  for (int i = 0; i < depth; i += 2 * kLanes) {
    UNROLLED for (int half = 0; half < 2; ++half) {
      const Vec values = Vec::load(from + i + half * kLanes);
      highs[half] = max(highs[half], values);
      lows[half] = min(lows[half], values);
    }
  }
  const float high = largest(max(highs[0], highs[1]));
  const float low = -largest(zero - min(lows[0], lows[1]));
  const float factor = high == low ? 1.0f : 255.0f / (high - low);
  const bool from_low = (-128.0f + low * factor) + (127.0f + high * factor) > 0;
  const float nearest = rintf(from_low ? -128.0f - low * factor : 127.0f - high * factor);
  const float zero_point = high == low ? 0.0f : nearest;  // So that zeros give exactly zero.
  to.scales[row] = {1.0f / factor, zero_point};

  int32_t* offsets = to.offsets + row;
  const __m256 times = _mm256_set1_ps(factor);
  const __m256i shift = _mm256_cvtps_epi32(_mm256_set1_ps(zero_point));
  const __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  const __m256i evens_first = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15));
  const auto rounded = [&](int at) {
    const __m256 scaled = _mm256_mul_ps(_mm256_loadu_ps(from + at), times);
    return _mm256_add_epi32(_mm256_cvtps_epi32(scaled), shift);
  };
  for (int start = 0; start < depth; start += group) {
    __m256i sums = _mm256_setzero_si256();
    for (int i = start; i < start + group; i += kGroupUnit) {
      __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(rounded(i), rounded(i + 8)),
                                          _mm256_packs_epi32(rounded(i + 16), rounded(i + 24)));
      packed = _mm256_permutevar8x32_epi32(packed, in_order);
      if (shape.bits == 4) packed = _mm256_shuffle_epi8(packed, evens_first);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(inputs_at(to, row, i)), packed);
      const __m256i plus_128 = _mm256_xor_si256(packed, _mm256_set1_epi8(-128));
      sums = _mm256_add_epi64(sums, _mm256_sad_epu8(plus_128, _mm256_setzero_si256()));
    }
    const int64_t sum = sums[0] + sums[1] + sums[2] + sums[3] - 128 * group;
    *offsets = static_cast<int32_t>(-sum * (1 << (shape.bits - 1)));
    offsets += to.count;
  }
}

// Turns a slice's totals into its outputs.
void finish(const Slice& slice, float* out, int64_t stride) {
  const Panel& panel = slice.panel;
  const auto* scales = reinterpret_cast<const float*>(panel.scales);
  for (int r = 0; r < slice.count; ++r, out += stride) {
    const RowScale own = slice.rows.scales[slice.first + r];
    UNROLLED for (int column = 0; column < kPanel; column += kLanes) {
      const float* sums = slice.totals[r] + column;
      Vec total = Vec::load(sums);
      if (slice.shape.bits == 8) {
        const Vec sum = ByteSum<8>::load(sums, slice.rows.offsets[slice.first + r]).floats();
        total = fma(sum, Vec::load(scales + column), Vec::all(0.0f));
      }
      const Vec centred =
          fma(Vec::all(-own.zero_point), Vec::load(panel.weight_sums + column), total);
      fma(centred, Vec::all(own.scale), Vec::load(panel.bias + column)).store(out + column);
    }
  }
}

void add_up(const Slice& slice) {
#ifdef __AMX_INT8__
  if (add_up_with_amx(slice)) return;
#endif
  if (slice.shape.bits == 8) return add_up_in_tiles<8, 0>(slice);
  if (slice.shape.group == kGroupUnit) return add_up_in_tiles<4, kGroupUnit>(slice);
  add_up_in_tiles<4, 0>(slice);
}

void multiply(const LinearShape& shape, const QuantizedRows& rows, const Panel& panel, float* out,
              int64_t stride) {
  alignas(64) float totals[kSliceRows][kPanel];
  for (int64_t first = 0; first < rows.count; first += kSliceRows) {
    const auto count = static_cast<int>(at_most(rows.count - first, kSliceRows));
    const Slice slice = {shape, rows, panel, first, count, totals};
    add_up(slice);
    finish(slice, out + first * stride, stride);
  }
}

// Decode is memory-bound, and the CPU's own prefetching stops at every page.
constexpr int kFloatsAhead = 1024;

struct FloatTile {
  int64_t depth;
  const float* rows;
  const Panel& panel;
  float* out;
  int64_t stride;
};

template <int Rows, int Vectors>
void multiply_float_tile(const FloatTile& tile, int64_t row, int column) {
  const int64_t depth = tile.depth;
  const float* inputs = tile.rows + row * depth;
  const uint16_t* weights = reinterpret_cast<const uint16_t*>(tile.panel.weights) + column;
  Vec totals[Rows][Vectors];
  UNROLLED for (int r = 0; r < Rows; ++r) {
    UNROLLED for (int v = 0; v < Vectors; ++v) {
      totals[r][v] = Vec::load(tile.panel.bias + column + v * kLanes);
    }
  }
  for (int64_t k = 0; k < depth; ++k, weights += kPanel) {
    __builtin_prefetch(weights + kFloatsAhead);
    Vec loaded[Vectors];
    UNROLLED for (int v = 0; v < Vectors; ++v) loaded[v] = Vec::load_half(weights + v * kLanes);
    UNROLLED for (int r = 0; r < Rows; ++r) {
      const Vec input = Vec::all(inputs[r * depth + k]);
      UNROLLED for (int v = 0; v < Vectors; ++v) totals[r][v] = fma(input, loaded[v], totals[r][v]);
    }
  }
  UNROLLED for (int r = 0; r < Rows; ++r) {
    UNROLLED for (int v = 0; v < Vectors; ++v) {
      totals[r][v].store(tile.out + (row + r) * tile.stride + column + v * kLanes);
    }
  }
}

template <int Rows = Vec::kAccumulators / 2>
void multiply_float_rows(const FloatTile& tile, int64_t row, int64_t end) {
  constexpr int kVectors = Rows == 1 ? kPanel / kLanes : 2;
  for (; row + Rows <= end; row += Rows) {
    for (int column = 0; column < kPanel; column += kVectors * kLanes)
      multiply_float_tile<Rows, kVectors>(tile, row, column);
  }
  if constexpr (Rows > 1) multiply_float_rows<(Rows > 4 ? 4 : Rows / 2)>(tile, row, end);
}

void multiply_floats(int depth, const float* rows, int64_t count, const Panel& panel, float* out,
                     int64_t stride) {
  multiply_float_rows({depth, rows, panel, out, stride}, 0, count);
}

}  // namespace

const LinearKernels linear_kernels::RUSHLIGHT_VECTOR_PATH = {quantize, multiply, multiply_floats};

}  // namespace rushlight
