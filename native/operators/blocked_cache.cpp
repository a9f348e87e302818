#include "operators/blocked_cache.h"

#include "runtime/threads.h"

namespace rushlight {

void pack_head(const Kernels& kernels, CacheRole role, const Tensor& from, int64_t first_row,
               int64_t head, int64_t count, float* to, int64_t to_position) {
  const int64_t heads = from.size(2), size = from.size(3), stride = position_stride(role, size);
  float* key = scratch<float, struct KeyRow>(size);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t source = ((first_row + i) * heads + head) * size, position = to_position + i;
    if (role == CacheRole::kValues) {
      read_floats(kernels, from, source, size, to + position * stride);
      continue;
    }
    read_floats(kernels, from, source, size, key);
    const int64_t lane = position % kKeyBlock;
    float* column = to + (position - lane) * stride + lane;
    for (int64_t d = 0; d < size; ++d) column[d * kKeyBlock] = key[d];
  }
}

BlockedCache::BlockedCache(CacheRole role, int64_t capacity, int64_t heads, int64_t head_size)
    : role_(role),
      capacity_(capacity),
      heads_(heads),
      head_size_(head_size),
      head_stride_(round_up(capacity, kKeyBlock) * position_stride(role, head_size)),
      memory_(heads * head_stride_ * sizeof(float)) {}

bool BlockedCache::stands_for(const Tensor& cache) const {
  return is_float(cache) && cache.size(0) == 1 && cache.size(1) == capacity_ &&
         cache.size(2) == heads_ && cache.size(3) == head_size_;
}

void BlockedCache::write(const Kernels& kernels, const Tensor& rows, int64_t position) {
  const auto write_head = [&](int64_t head) {
    pack_head(kernels, role_, rows, 0, head, rows.size(1), head_data(head), position);
  };
  // Waking the pool costs more than a few positions do.
  if (rows.size(1) >= kKeyBlock) return run_tasks(heads_, write_head);
  for (int64_t head = 0; head < heads_; ++head) write_head(head);
}

}  // namespace rushlight
