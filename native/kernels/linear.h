// Linear layers with 4- or 8-bit weights, over rows that are quantized to 8 bits on the way in, and
// with float16 weights, over float32 rows.
//
// The integer sums are exact and the floats are added in one order, group by group. So a row's
// result depends neither on the rows beside it nor on the instruction set.
#pragma once

#include <cstdint>

namespace rushlight {

// Weights are packed a panel of outputs at a time, so that each panel is one stream in memory. Its
// weights are a series of steps, and a step has four bytes for each of its outputs.
//   4 bits: a byte is two weights plus 8.
//   8 bits: a byte is a weight plus 128.
//   16 bits: a step has one float16 for each output instead.
inline constexpr int kPanel = 32;
inline constexpr int kStepBytes = 4 * kPanel;
// For quantized weights, groups and so depths are multiples of this.
inline constexpr int kGroupUnit = 32;

struct LinearShape {
  int bits, depth;
  int group;  // The inputs that share a scale. With 8 or 16 bits, all of them.

  bool operator==(const LinearShape&) const = default;
};

// A value of the row is scale * (byte - zero_point).
struct RowScale {
  float scale, zero_point;
};

// Rows are stored a strip of inputs at a time, so that neighbouring rows lie a fixed, short
// distance apart whatever the depth.
inline constexpr int kStrip = 64;
// AMX reads this many rows at a time, so the bytes are followed by room for as many more.
inline constexpr int kMatrixRows = 16;

struct QuantizedRows {
  int64_t count;
  // [strip][row][kStrip]. For 4-bit weights, each eight bytes are ordered as those are packed:
  // 0 2 4 6 1 3 5 7.
  int8_t* bytes;
  // [group][row]: what cancels the 8 or 128 that was added to the weights.
  int32_t* offsets;
  RowScale* scales;
};

// Its parts lie in this order, and the next panel follows them.
struct Panel {
  const float *weight_sums, *bias;  // One for each output.
  // Null, or each output's least bfloat16 scale.
  const uint8_t* least_scales;
  // At 8 bits, a float32 for each output. At 4, [group][output] of bfloat16, or with `least_scales`
  // of a byte to add to those bits. Most rotated weights allow that, and decode reads 4% less.
  const uint8_t* scales;
  const uint8_t* weights;
  int64_t size;  // In bytes.
};

struct LinearKernels {
  void (*quantize)(const LinearShape& shape, const float* from, const QuantizedRows& to,
                   int64_t row);
  // Writes kPanel outputs for each row, `stride` floats apart.
  void (*multiply)(const LinearShape& shape, const QuantizedRows& rows, const Panel& panel,
                   float* out, int64_t stride);
  void (*multiply_floats)(int depth, const float* rows, int64_t count, const Panel& panel,
                          float* out, int64_t stride);
};

namespace linear_kernels {
extern const LinearKernels amx, avx512, avx_vnni, avx2;
}

}  // namespace rushlight
