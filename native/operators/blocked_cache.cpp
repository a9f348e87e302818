#include "operators/blocked_cache.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "runtime/threads.h"

namespace rushlight {
namespace {

// Rounds to the nearest float16, ties to even. What is too large becomes the largest there is.
// Without branches, so that loops over it are vectorized.
uint16_t to_half(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  const uint32_t size = std::min(bits & 0x7fffffff, std::bit_cast<uint32_t>(65504.0f));
  const uint32_t normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  // Adding a half leaves the small number, rounded, in the last bits.
  const uint32_t small = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5f) & 0x7ff;
  const uint32_t half = size < (113 << 23) ? small : normal;
  return static_cast<uint16_t>((bits >> 16 & 0x8000) | (value != value ? 0x7e00 : half));
}

}  // namespace

template <typename Stored>
void pack_head(const Kernels& kernels, CacheRole role, const Tensor& from, int64_t first_row,
               int64_t head, int64_t count, Stored* to, int64_t to_position) {
  const int64_t heads = from.size(2), size = from.size(3), stride = position_stride(role, size);
  Stored* key = scratch<Stored, struct KeyRow>(size);
  float* wide = scratch<float, struct WideRow>(size);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t source = ((first_row + i) * heads + head) * size, position = to_position + i;
    Stored* row = role == CacheRole::kValues ? to + position * stride : key;
    if constexpr (std::is_same_v<Stored, float>) {
      read_floats(kernels, from, source, size, row);
    } else {
      read_floats(kernels, from, source, size, wide);
      std::transform(wide, wide + size, row, to_half);
    }
    if (role == CacheRole::kValues) continue;
    const int64_t lane = position % kKeyBlock;
    Stored* column = to + (position - lane) * stride + lane;
    for (int64_t d = 0; d < size; ++d) column[d * kKeyBlock] = key[d];
  }
}

template void pack_head(const Kernels&, CacheRole, const Tensor&, int64_t, int64_t, int64_t, float*,
                        int64_t);

BlockedCache::BlockedCache(CacheRole role, int64_t capacity, int64_t heads, int64_t head_size)
    : role_(role),
      capacity_(capacity),
      heads_(heads),
      head_size_(head_size),
      memory_(heads * bytes(round_up(capacity, kKeyBlock))) {}

bool BlockedCache::stands_for(const Tensor& cache) const {
  return is_float(cache) && cache.size(0) == 1 && cache.size(1) == capacity_ &&
         cache.size(2) == heads_ && cache.size(3) == head_size_;
}

std::span<uint8_t> BlockedCache::used(int64_t head, int64_t positions) const {
  if (positions < 0 || positions > capacity_)
    throw std::runtime_error("the cache does not have that many positions");
  return {head_data(head), bytes(round_up(positions, kKeyBlock))};
}

void BlockedCache::write(const Kernels& kernels, const Tensor& rows, int64_t position) {
  const auto write_head = [&](int64_t head) {
    const auto pack = [&](auto* to) {
      pack_head(kernels, role_, rows, 0, head, rows.size(1), to, position);
    };
    uint8_t* data = head_data(head);
    half_ ? pack(reinterpret_cast<uint16_t*>(data)) : pack(reinterpret_cast<float*>(data));
  };
  // Waking the pool costs more than a few positions do.
  if (rows.size(1) >= kKeyBlock) return run_tasks(heads_, write_head);
  for (int64_t head = 0; head < heads_; ++head) write_head(head);
}

void BlockedCache::clear(bool half) {
  memory_.clear();
  half_ = half;
}

}  // namespace rushlight
