// Quantized linear layers that share their input, such as the queries', keys' and values'.
#pragma once

#include <span>
#include <vector>

#include "delegates/delegate.h"
#include "kernels/linear.h"

namespace rushlight {

// Weights [outputs, depth] and their scales as XNNPACK's files hold them. The bias may be empty.
struct StoredLayer {
  int output_argument, outputs;
  std::span<const uint8_t> weights, scales, bias;
};

// Throws if the kernels cannot take this shape.
size_t packed_size(const LinearShape& shape, int outputs);

class LinearLayers : public Delegate {
 public:
  LinearLayers(const LinearKernels& kernels, LinearShape shape)
      : kernels_(kernels), shape_(shape) {}

  // Packs the layer into `room`, which is zeroed and has its `packed_size`.
  void add(const StoredLayer& layer, uint8_t* room);
  void run(Arguments arguments) override;

 private:
  struct Layer {
    int output_argument, outputs;
    float* results;
  };
  struct Task {
    Panel panel;
    int layer, first_output;
  };

  void pack(const StoredLayer& layer, int first_output, uint8_t* room) const;
  QuantizedRows quantize(const float* input, int64_t count) const;
  void multiply(const Task& task, const QuantizedRows& rows, int64_t count) const;

  const LinearKernels& kernels_;
  const LinearShape shape_;
  std::vector<Layer> layers_;
  std::vector<Task> tasks_;
};

}  // namespace rushlight
