// Rounds weights to 4 bits for the builder. rounding.cpp is compiled once per instruction set.
#pragma once

#include <cstdint>

namespace rushlight {

inline constexpr int kInt4Group = 32;
// The step and the upper limit of the rank.
inline constexpr int kDirectionUnit = 8, kMostDirections = 128;

// Each group's rounding error is measured along a few directions that the layer's inputs favour,
// and the later groups of the row are moved to cancel it.
struct Int4Job {
  const float* weights;  // [rows, depth]
  int64_t rows, depth;
  const float* directions;  // [depth, rank]
  const float* gains;       // [depth, rank]: what a weight takes on of the error along each.
  int rank;
  uint8_t* values;   // [rows, depth / 2]: a weight plus 8 in each half, the low half first.
  uint16_t* scales;  // [rows, depth / kInt4Group], bfloat16 and positive.
};

using RoundInt4 = void (*)(const Int4Job& job);

namespace rounding {
extern const RoundInt4 avx512, avx_vnni, avx2, neon, baseline;
}

}  // namespace rushlight
