#include "delegates/packing.h"

#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "operators/elements.h"
#include "runtime/threads.h"

namespace rushlight {
namespace {

// Beyond this the 32-bit sums of 8-bit weights could overflow.
constexpr int kDeepest = 32768;
constexpr size_t kLine = 64;

size_t scale_size(const LinearShape& shape) {
  return shape.bits == 16 ? 0 : shape.bits == 4 ? 2 : 4;
}

size_t bias_size(const StoredLayer& layer) { return layer.half_bias ? 2 : 4; }

// Where a panel's parts begin, after its sums of the weights.
struct Layout {
  static constexpr size_t kBias = kPanel * sizeof(float), kLeastScales = 2 * kBias;
  size_t scales, weights, size;

  Layout(const LinearShape& shape, bool narrow) {
    const size_t all_scales = shape.depth / shape.group * kPanel * (narrow ? 1 : scale_size(shape));
    scales = kLeastScales + (narrow ? kPanel * sizeof(uint16_t) : 0);
    weights = scales + (all_scales + kLine - 1) / kLine * kLine;
    size = weights + size_t{kPanel} * shape.depth * shape.bits / 8;
  }
};

template <typename T>
T read(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Four steps of four outputs, from rows that lie `stride` bytes apart.
void transpose(const uint8_t* from, size_t stride, uint32_t flipped, uint8_t* to) {
  using Words = uint32_t __attribute__((vector_size(16)));
  Words rows[4];
  for (int i = 0; i < 4; ++i) rows[i] = read<Words>(from + i * stride) ^ flipped;
  const auto low = [](Words a, Words b) { return Words{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Words a, Words b) { return Words{a[2], b[2], a[3], b[3]}; };
  const Words early[2] = {low(rows[0], rows[2]), low(rows[1], rows[3])};
  const Words late[2] = {high(rows[0], rows[2]), high(rows[1], rows[3])};
  const Words steps[4] = {low(early[0], early[1]), high(early[0], early[1]), low(late[0], late[1]),
                          high(late[0], late[1])};
  for (int i = 0; i < 4; ++i) std::memcpy(to + i * kStepBytes, &steps[i], sizeof(Words));
}

// One panel of a layer.
class Packer {
 public:
  Packer(const Kernels& kernels, const LinearShape& shape, const StoredLayer& layer, int64_t index)
      : kernels_(kernels),
        shape_(shape),
        layer_(layer),
        first_(index * kPanel),
        columns_(std::min<size_t>(kPanel, layer.outputs - first_)),
        groups_(shape.depth / shape.group) {}

  // Whether each output's scales fit a byte, as steps above its least.
  bool has_narrow_scales() const {
    if (shape_.bits != 4 || groups_ < 4) return false;
    for (size_t column = 0; column < columns_; ++column) {
      const auto [least, most] = scale_range(column);
      if (most - least > UINT8_MAX) return false;
    }
    return true;
  }

  void pack(uint8_t* room, bool narrow) const {
    const Layout layout(shape_, narrow);
    if (shape_.bits == 16) return pack_halves(room + layout.weights);
    narrow ? pack_narrow_scales(room + Layout::kLeastScales, room + layout.scales)
           : pack_scales(room + layout.scales);
    pack_quantized(room + layout.weights);
  }

  void pack_bias(float* to) const {
    const size_t each = bias_size(layer_);
    uint16_t halves[kPanel];
    std::memcpy(layer_.half_bias ? static_cast<void*>(halves) : to,
                layer_.bias.data() + first_ * each, columns_ * each);
    if (layer_.half_bias) kernels_.widen_half(halves, to, columns_);
  }

 private:
  const uint8_t* scales_of(size_t column) const {
    return layer_.scales.data() + (first_ + column) * groups_ * scale_size(shape_);
  }

  std::pair<int, int> scale_range(size_t column) const {
    const uint8_t* scales = scales_of(column);
    uint16_t least = UINT16_MAX, most = 0;
    for (size_t group = 0; group < groups_; ++group) {
      least = std::min(least, read<uint16_t>(scales + 2 * group));
      most = std::max(most, read<uint16_t>(scales + 2 * group));
    }
    return {least, most};
  }

  void pack_narrow_scales(uint8_t* least_scales, uint8_t* to) const {
    for (size_t column = 0; column < columns_; ++column) {
      const auto least = static_cast<uint16_t>(scale_range(column).first);
      std::memcpy(least_scales + 2 * column, &least, 2);
      const uint8_t* from = scales_of(column);
      for (size_t group = 0, groups = groups_; group < groups; ++group)
        to[group * kPanel + column] =
            static_cast<uint8_t>(read<uint16_t>(from + 2 * group) - least);
    }
  }

  void pack_scales(uint8_t* to) const {
    for (size_t column = 0; column < columns_; ++column) {
      const uint8_t* from = scales_of(column);
      if (shape_.bits == 8) std::memcpy(to + 4 * column, from, 4);
      for (size_t group = 0; shape_.bits == 4 && group < groups_; ++group)
        std::memcpy(to + 2 * (group * kPanel + column), from + 2 * group, 2);
    }
  }

  void pack_quantized(uint8_t* to) const {
    const size_t row_size = shape_.depth * shape_.bits / 8;
    const uint8_t* from = layer_.weights.data() + first_ * row_size;
    if (columns_ < kPanel) {
      uint8_t* padded = scratch<uint8_t, Packer>(kPanel * row_size);
      std::fill(std::copy_n(from, columns_ * row_size, padded), padded + kPanel * row_size, 0);
      from = padded;
    }
    const uint32_t to_unsigned = shape_.bits == 8 ? 0x80808080 : 0;
    // The rows are read side by side, which the CPU does not foresee. The next panel's are
    // fetched in order meanwhile.
    const uint8_t* ahead = from + kPanel * row_size;
    for (size_t at = 0; at < row_size; at += 16, to += 4 * kStepBytes) {
      for (size_t column = 0; column < kPanel; column += 4, ahead += kLine) {
        __builtin_prefetch(ahead, 0, 2);
        transpose(from + column * row_size + at, row_size, to_unsigned, to + 4 * column);
      }
    }
  }

  void pack_halves(uint8_t* to) const {
    const size_t depth = shape_.depth, row_size = depth * (layer_.wide_weights ? 4 : 2);
    float* wide = scratch<float, Packer>(depth);
    uint16_t* row = scratch<uint16_t, Packer>(depth);
    for (size_t column = 0; column < columns_; ++column) {
      const uint8_t* from = layer_.weights.data() + (first_ + column) * row_size;
      std::memcpy(layer_.wide_weights ? static_cast<void*>(wide) : row, from, row_size);
      if (layer_.wide_weights) kernels_.narrow_half(wide, row, depth);
      for (size_t k = 0; k < depth; ++k) std::memcpy(to + (k * kPanel + column) * 2, row + k, 2);
    }
  }

  const Kernels& kernels_;
  const LinearShape shape_;
  const StoredLayer& layer_;
  const size_t first_, columns_, groups_;
};

// One thread is spared for the tokenizer, which loads meanwhile and takes longer.
void for_each_panel(int64_t count, executorch::runtime::FunctionRef<void(int64_t)> task) {
  const int64_t threads = std::max<int64_t>(executorch::extension::get_thread_count() - 1, 1);
  run_shares(threads, [&](int64_t thread) {
    for (int64_t index = count * thread / threads; index < count * (thread + 1) / threads; ++index)
      task(index);
  });
}

Panel panel_at(const uint8_t* room, const LinearShape& shape, bool narrow) {
  const Layout layout(shape, narrow);
  return {.weight_sums = reinterpret_cast<const float*>(room),
          .bias = reinterpret_cast<const float*>(room + Layout::kBias),
          .least_scales = narrow ? room + Layout::kLeastScales : nullptr,
          .scales = room + layout.scales,
          .weights = room + layout.weights,
          .size = static_cast<int64_t>(layout.size)};
}

}  // namespace

size_t packed_size(const LinearShape& shape, int outputs) {
  const bool grouped =
      shape.bits == 4 || ((shape.bits == 8 || shape.bits == 16) && shape.group == shape.depth);
  if (!grouped || outputs < 1 || shape.group < 1 || shape.depth < 1 || shape.depth > kDeepest ||
      (shape.bits < 16 && shape.group % kGroupUnit) || shape.depth % shape.group)
    throw std::invalid_argument("a linear layer has a shape that the kernels do not take");
  return (static_cast<size_t>(outputs) + kPanel - 1) / kPanel * Layout(shape, false).size;
}

std::vector<Panel> pack_layer(const Kernels& kernels, const LinearKernels& linear,
                              const LinearShape& shape, const StoredLayer& layer, uint8_t*& room) {
  const size_t outputs = layer.outputs, stored_bits = layer.wide_weights ? 32 : shape.bits;
  if (layer.weights.size() < outputs * shape.depth * stored_bits / 8 ||
      layer.scales.size() < outputs * (shape.depth / shape.group) * scale_size(shape) ||
      (!layer.bias.empty() && layer.bias.size() < outputs * bias_size(layer)))
    throw std::invalid_argument("a linear layer has fewer weights than its shape needs");

  const size_t count = (outputs + kPanel - 1) / kPanel;
  std::vector<char> narrow(count);
  for_each_panel(count, [&](int64_t index) {
    narrow[index] = Packer(kernels, shape, layer, index).has_narrow_scales();
  });
  std::vector<uint8_t*> rooms;
  std::vector<Panel> panels;
  for (size_t index = 0; index < count; ++index) {
    rooms.push_back(room);
    room += panels.emplace_back(panel_at(room, shape, narrow[index])).size;
  }

  // Multiplying by a row of ones gives the sum of each output's weights.
  std::vector<int8_t> ones(shape.depth, 1);
  std::vector<int32_t> offsets(shape.depth / shape.group, -shape.group << (shape.bits - 1));
  RowScale unscaled = {1, 0};
  for_each_panel(count, [&](int64_t index) {
    const Packer packer(kernels, shape, layer, index);
    packer.pack(rooms[index], narrow[index]);
    auto* sums = reinterpret_cast<float*>(rooms[index]);
    if (shape.bits < 16)
      linear.multiply(shape, {1, ones.data(), offsets.data(), &unscaled}, panels[index], sums, 0);
    if (!layer.bias.empty()) packer.pack_bias(sums + kPanel);
  });
  return panels;
}

}  // namespace rushlight
