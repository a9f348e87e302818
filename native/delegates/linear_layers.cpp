#include "delegates/linear_layers.h"

#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <algorithm>
#include <stdexcept>

#include "runtime/threads.h"

namespace rushlight {
namespace {

constexpr int64_t kRowsPerQuantizing = 16;
constexpr size_t kCachedWeights = 1100 << 10;
// A thread's block of rows is whole tiles of the kernels, and enough to pay for reading the
// weights.
constexpr int64_t kTileRows = 16, kFewestOwnRows = 32, kMostOwnRows = 96;

}  // namespace

void LinearLayers::add(const StoredLayer& layer, uint8_t*& room) {
  int first_output = 0;
  for (const Panel& panel : pack_layer(kernels_, linear_, shape_, layer, room)) {
    tasks_.push_back({panel, static_cast<int>(layers_.size()), first_output});
    first_output += kPanel;
    packed_bytes_ += panel.size;
  }
  layers_.push_back({layer.output_slot, layer.outputs, nullptr});
}

void LinearLayers::run(Slots& slots) {
  const FloatArray input = slots.read(input_slot_);
  if (input.rank < 1 || input.shape.back() != shape_.depth)
    throw std::invalid_argument("a linear layer's input has the wrong width");
  FloatArray result = input;
  for (Layer& layer : layers_) {
    result.shape.back() = layer.outputs;
    layer.results = slots.write(layer.output_slot, result);
  }
  if (run_by_rows(input)) return;
  const Rows rows = prepare(input);
  run_shares(tasks_.size(), [&](int64_t index) { multiply(tasks_[index], rows); });
}

// Weights that fit a core's own cache are better read by every thread, each for rows of its own.
// The rows then stay with the core that wrote them, and that the next operator gives them to.
bool LinearLayers::run_by_rows(const FloatArray& input) const {
  const int64_t depth = shape_.depth, count = input.elements() / depth;
  const int64_t threads = executorch::extension::get_thread_count();
  if (input.half || shape_.bits == 16 || packed_bytes_ > kCachedWeights ||
      count < threads * kFewestOwnRows)
    return false;
  const int64_t tiles = (count + kTileRows - 1) / kTileRows;
  const int64_t blocks = (count + threads * kMostOwnRows - 1) / (threads * kMostOwnRows) * threads;
  run_shares(blocks, [&](int64_t block) {
    const int64_t first = block * tiles / blocks * kTileRows;
    const int64_t own = std::min((block + 1) * tiles / blocks * kTileRows, count) - first;
    const Rows rows = {own, false, room_for(own), nullptr, first};
    const float* from = static_cast<const float*>(input.data) + first * depth;
    for (int64_t row = 0; row < own; ++row)
      linear_.quantize(shape_, from + row * depth, rows.quantized, row);
    for (const Task& task : tasks_) multiply(task, rows);
  });
  return true;
}

QuantizedRows LinearLayers::room_for(int64_t rows) const {
  const int64_t strips = (shape_.depth + kStrip - 1) / kStrip;
  return {rows, scratch<int8_t, QuantizedRows>((rows * strips + kMatrixRows) * kStrip),
          scratch<int32_t, QuantizedRows>(rows * shape_.depth / shape_.group),
          scratch<RowScale, QuantizedRows>(rows)};
}

LinearLayers::Rows LinearLayers::prepare(const FloatArray& input) const {
  const int64_t depth = shape_.depth, count = input.elements() / depth;
  const auto* halves = static_cast<const uint16_t*>(input.data);
  Rows rows = {count, input.half, {}, static_cast<const float*>(input.data)};
  if (shape_.bits == 16) {
    if (!input.half) return rows;
    float* widened = scratch<float, Rows>(count * depth);
    kernels_.widen_half(halves, widened, count * depth);
    rows.floats = widened;
    return rows;
  }
  rows.quantized = room_for(count);
  run_shares((count + kRowsPerQuantizing - 1) / kRowsPerQuantizing, [&](int64_t index) {
    const int64_t first = index * kRowsPerQuantizing;
    float* widened = input.half ? scratch<float, Rows>(depth) : nullptr;
    for (int64_t row = first; row < std::min(count, first + kRowsPerQuantizing); ++row) {
      if (widened) kernels_.widen_half(halves + row * depth, widened, depth);
      linear_.quantize(shape_, widened ? widened : rows.floats + row * depth, rows.quantized, row);
    }
  });
  return rows;
}

void LinearLayers::multiply(const Task& task, const Rows& rows) const {
  const auto multiply_into = [&](float* out, int64_t stride) {
    if (shape_.bits == 16)
      return linear_.multiply_floats(shape_.depth, rows.floats, rows.count, task.panel, out,
                                     stride);
    linear_.multiply(shape_, rows.quantized, task.panel, out, stride);
  };
  const Layer& layer = layers_[task.layer];
  const int width = std::min(kPanel, layer.outputs - task.first_output);
  const int64_t start = rows.first * layer.outputs + task.first_output;
  if (width == kPanel && !rows.half)
    return multiply_into(static_cast<float*>(layer.results) + start, layer.outputs);
  float* whole = scratch<float, Panel>(rows.count * kPanel);
  multiply_into(whole, kPanel);
  for (int64_t row = 0, at = start; row < rows.count; ++row, at += layer.outputs) {
    if (rows.half) {
      kernels_.narrow_half(whole + row * kPanel, static_cast<uint16_t*>(layer.results) + at, width);
    } else {
      std::copy_n(whole + row * kPanel, width, static_cast<float*>(layer.results) + at);
    }
  }
}

}  // namespace rushlight
