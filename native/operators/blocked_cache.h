// Keys and values in the layout that the attention kernel reads.
#pragma once

#include "kernels/kernels.h"
#include "operators/elements.h"
#include "runtime/mapped_memory.h"

namespace rushlight {

enum class CacheRole { kKeys, kValues };

constexpr int64_t round_up(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

// The floats that one position of one head takes.
constexpr int64_t position_stride(CacheRole role, int64_t head_size) {
  return role == CacheRole::kKeys ? head_size : round_up(head_size, kValueAlignment);
}

// Copies `count` positions of one head of `from` [batch, positions, heads, head size], starting at
// row `first_row` of its first two dimensions, to `to_position` onwards of a blocked head.
void pack_head(const Kernels& kernels, CacheRole role, const Tensor& from, int64_t first_row,
               int64_t head, int64_t count, float* to, int64_t to_position);

// Stands in for a cache tensor [1, capacity, heads, head size] that only our operators use. The
// tensor's own memory is never touched, and so never backed.
class BlockedCache {
 public:
  BlockedCache(CacheRole role, int64_t capacity, int64_t heads, int64_t head_size);

  bool stands_for(const Tensor& cache) const;
  CacheRole role() const { return role_; }
  const float* at(int64_t head, int64_t position) const {
    return head_data(head) + position * position_stride(role_, head_size_);
  }
  void write(const Kernels& kernels, const Tensor& rows, int64_t position);
  void clear() { memory_.clear(); }

 private:
  float* head_data(int64_t head) const {
    return reinterpret_cast<float*>(memory_.data()) + head * head_stride_;
  }

  CacheRole role_;
  int64_t capacity_, heads_, head_size_, head_stride_;
  MappedMemory memory_;
};

}  // namespace rushlight
