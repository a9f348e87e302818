// A linear layer's weights, from the form in XNNPACK's files to the panels of kernels/linear.h.
#pragma once

#include <span>
#include <vector>

#include "kernels/kernels.h"
#include "kernels/linear.h"

namespace rushlight {

// Weights [outputs, depth] and their scales as XNNPACK's files hold them. The bias may be empty.
struct StoredLayer {
  int output_slot, outputs;
  std::span<const uint8_t> weights, scales, bias;
  bool half_bias;
  bool wide_weights;  // They are float32, and are to be rounded to float16.
};

// The most room that a layer's panels take. Throws if the kernels cannot take this shape.
size_t packed_size(const LinearShape& shape, int outputs);

// Packs the layer at `room`, which is zeroed, and moves that past it.
std::vector<Panel> pack_layer(const Kernels& kernels, const LinearKernels& linear,
                              const LinearShape& shape, const StoredLayer& layer, uint8_t*& room);

}  // namespace rushlight
