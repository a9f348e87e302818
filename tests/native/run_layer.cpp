// Runs a file of one linear layer in ExecuTorch: run_layer FILE ROWS DEPTH < inputs > outputs.
// Both streams hold float32. Standard error gets the process's memory map.
#include <executorch/extension/kernel_util/make_boxed_from_unboxed_functor.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/kernel/kernel_includes.h>

#include <cmath>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

using executorch::aten::Tensor;

// The libraries lack this operator. kernel_check.cpp checks the product's own.
Tensor& hadamard(executorch::runtime::KernelRuntimeContext&, const Tensor& rows, Tensor& out) {
  if (executorch::runtime::resize_tensor(out, rows.sizes()) != executorch::runtime::Error::Ok)
    std::abort();
  const int size = rows.size(rows.dim() - 1);
  float* values = out.mutable_data_ptr<float>();
  for (int i = 0; i < rows.numel(); ++i)
    values[i] = rows.const_data_ptr<float>()[i] / std::sqrt(size);
  for (int step = 1; step < size; step *= 2) {
    for (int i = 0; i < rows.numel(); ++i) {
      if (i & step) continue;
      const float left = values[i], right = values[i + step];
      values[i] = left + right;
      values[i + step] = left - right;
    }
  }
  return out;
}
EXECUTORCH_LIBRARY(llama, "fast_hadamard_transform.out", hadamard);

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const int rows = std::stoi(arguments[2]), depth = std::stoi(arguments[3]);
  std::vector<float> inputs(rows * depth);
  if (std::fread(inputs.data(), sizeof(float), inputs.size(), stdin) != inputs.size()) return 2;

  executorch::extension::Module module(arguments[1]);
  const auto tensor = executorch::extension::make_tensor_ptr({1, rows, depth}, inputs.data());
  const auto results = module.forward(tensor);
  if (!results.ok()) return 1;
  const auto& outputs = results->front().toTensor();
  std::fwrite(outputs.const_data_ptr(), 1, outputs.nbytes(), stdout);
  std::cerr << std::ifstream("/proc/self/maps").rdbuf();
}
