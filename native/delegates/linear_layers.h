// Linear layers that share their input, such as the queries', keys' and values'.
#pragma once

#include <vector>

#include "delegates/delegate.h"
#include "delegates/packing.h"

namespace rushlight {

// The results have the input's type.
class LinearLayers : public Stage {
 public:
  LinearLayers(const Kernels& kernels, const LinearKernels& linear, LinearShape shape,
               int input_slot)
      : kernels_(kernels), linear_(linear), shape_(shape), input_slot_(input_slot) {}

  // Packs the layer at `room`, which is zeroed, and moves that past it.
  void add(const StoredLayer& layer, uint8_t*& room);
  void run(Slots& slots) override;

 private:
  struct Layer {
    int output_slot, outputs;
    void* results;
  };
  struct Task {
    Panel panel;
    int layer, first_output;
  };
  struct Rows {
    int64_t count;
    bool half;
    QuantizedRows quantized;
    const float* floats;  // For float16 weights, instead.
    int64_t first = 0;    // Among the input's rows.
  };

  // False if the work is better divided by outputs.
  bool run_by_rows(const FloatArray& input) const;
  QuantizedRows room_for(int64_t rows) const;
  Rows prepare(const FloatArray& input) const;
  void multiply(const Task& task, const Rows& rows) const;

  const Kernels& kernels_;
  const LinearKernels& linear_;
  const LinearShape shape_;
  const int input_slot_;
  std::vector<Layer> layers_;
  std::vector<Task> tasks_;
  size_t packed_bytes_ = 0;
};

}  // namespace rushlight
