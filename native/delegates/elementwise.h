// A few operations on float32 tensors, element by element and with broadcasting.
#pragma once

#include <array>
#include <vector>

#include "delegates/delegate.h"

namespace rushlight {

// Values are numbered: first the delegate's inputs, then the result of each step.
struct ElementStep {
  Operation operation;
  int left, right;      // The same value, if the operation takes one.
  int output_argument;  // Negative if only later steps need the result.
  int joined_rank;      // For kJoin, the rank whose last axis is meant.
};

class Elementwise : public Delegate {
 public:
  static constexpr int kRank = 5;

  Elementwise(const Kernels& kernels, int inputs, std::vector<ElementStep> steps);
  void run(Arguments arguments) override;

 private:
  using Shape = std::array<int32_t, kRank>;  // Aligned to the right, with ones in front.
  struct Value {
    Shape shape;
    int rank;
    float* data;  // Null if each task keeps its own part.
  };
  struct Part {
    Shape shape;
    float* data;
  };

  Value result_of(const ElementStep& step) const;
  int axis_to_split() const;
  void run_part(int axis, int32_t first, int32_t count) const;
  void apply(Operation operation, const Part& left, const Part& right, const Part& out) const;

  const Kernels& kernels_;
  const int inputs_;
  const std::vector<ElementStep> steps_;
  std::vector<Value> values_;
};

}  // namespace rushlight
