// The vectorized inner loops. kernels.cpp is compiled once per instruction set.
#pragma once

#include <cstdint>

namespace rushlight {

// Keys are stored transposed, [head size][kKeyBlock], a block of positions at a time.
inline constexpr int kKeyBlock = 32;
// Attention is summed over fixed spans of positions, counted from position 0. Every row takes the
// same steps in the same order whatever is computed beside it, which is why logits do not depend
// on the chunk size or the thread count.
inline constexpr int kSpan = 256;
// Rows of values are padded to a multiple of the widest vector.
inline constexpr int kValueAlignment = 16;

// A half-size cache holds int16, because x86 multiplies and adds a pair of those in each 32-bit
// lane. Each query, key, value and span of weights is first scaled to a fixed L2 norm, which keeps
// the sums within int32: a score is at most kFullLength^2, and a weighted value at most
// kValueLength * kFullLength * sqrt(kSpan).
inline constexpr float kFullLength = 32760, kValueLength = 4090;

// Two neighbouring channels of a query or key, or one channel of two neighbouring values.
struct alignas(4) Pair {
  int16_t halves[2];
};

// One query of one head.
struct QueryRow {
  const void* query;  // As the keys are stored: floats or pairs.
  float scale;        // Of its scores.
  const float* mask;  // Added to the scores, from position 0; may be null.
  int64_t visible;    // It attends to the positions below this.
};

// Softmax-weighted values over some positions, before the division by `total`.
struct Partial {
  float peak;   // The largest score; the weights are relative to it.
  float total;  // The sum of the weights; zero if every position is masked.
  float* weighted;
};

// The keys and values of one head in one span.
struct KeyValueSpan {
  const void *keys, *values;
  int64_t first_position;
  int head_size;
  int value_stride;
  // Keys and values are pairs, not floats. Keys and queries are then padded as values are, and
  // the span's keys and its values are each followed by a float scale for every position.
  bool half = false;
};

enum class Operation {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kNegate,
  kSquare,
  kInverseRoot,
  kSigmoid,
  kCopy,
  kJoin
};

// Rows of `width` values, `stride` apart. A width of one is broadcast.
struct Operand {
  const float* data;
  int64_t width, stride;
};

// A layer norm over rows of `size` values.
struct Normalization {
  const float *weight, *bias;
  int64_t size;
  float epsilon;
};

struct RowMoments {
  float mean, inverse_deviation;
};

struct Kernels {
  const char* name;
  // The rows' queries lie one after another, and so do the results' weighted values.
  void (*attend)(const KeyValueSpan& span, const QueryRow* rows, int count, Partial* results);
  // Folds the next span's result into `sum`.
  void (*merge)(Partial& sum, const Partial& next, int value_stride);
  // Rounds `count` floats, a multiple of kValueAlignment, to int16, scaled to the norm `length`.
  // Returns the scale that dequantizes them.
  float (*narrow)(const float* from, int count, float length, Pair* to);
  // Scaled by 1/sqrt(size), which is a power of two. It may be in place.
  void (*hadamard)(const float* from, float* to, int64_t size);
  void (*widen_half)(const uint16_t* from, float* to, int64_t count);
  // Rounds to the nearest float16, with ties to even.
  void (*narrow_half)(const float* from, uint16_t* to, int64_t count);
  float (*sum)(const float* from, int64_t count);
  // Each result is (number - zero_point) * scale.
  void (*dequantize)(const int8_t* from, int zero_point, float scale, float* to, int64_t count);
  // A unary operation gets its input as both operands.
  void (*elementwise)(Operation operation, Operand left, Operand right, float* out, int64_t rows);
  // The exact form, with erf, to about one part in 10^7.
  void (*gelu)(const float* from, float* to, int64_t count);
  RowMoments (*layer_norm)(const Normalization& settings, const float* from, float* to);
};

namespace kernels {
extern const Kernels avx512, avx_vnni, avx2, neon, baseline;
}

}  // namespace rushlight
