// A piece of a graph that was handed to XNNPACK, and that we run ourselves instead.
#pragma once

#include <executorch/runtime/core/evalue.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/core/span.h>

#include <stdexcept>

#include "operators/elements.h"

namespace rushlight {

using Arguments = executorch::runtime::Span<executorch::runtime::EValue*>;

class Delegate {
 public:
  virtual ~Delegate() = default;
  // Throws if the arguments are not what the graph describes.
  virtual void run(Arguments arguments) = 0;
};

inline const Tensor& float_argument(Arguments arguments, size_t index) {
  if (index < arguments.size() && arguments[index]->isTensor()) {
    const Tensor& tensor = arguments[index]->toTensor();
    if (tensor.scalar_type() == ScalarType::Float && tensor.const_data_ptr()) return tensor;
  }
  throw std::invalid_argument("a delegate's argument is not a float32 tensor");
}

inline float* resized(const Tensor& output, const int32_t* shape, size_t rank) {
  const executorch::aten::ArrayRef<int32_t> sizes(shape, rank);
  if (output.sizes() != sizes &&
      executorch::runtime::resize_tensor(output, sizes) != executorch::runtime::Error::Ok)
    throw std::invalid_argument("a delegate's output does not have the shape of its result");
  return output.mutable_data_ptr<float>();
}

}  // namespace rushlight
