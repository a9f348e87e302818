#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace rushlight {

// Zeroed memory whose pages cost nothing until they are touched.
class MappedMemory {
 public:
  enum class Use { kSparse, kAllOfIt };

  explicit MappedMemory(size_t size, Use use = Use::kSparse);
  MappedMemory(MappedMemory&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(other.size_) {}
  ~MappedMemory();

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  // Gives the pages back. The same addresses then read as zeros.
  void clear();

 private:
  uint8_t* data_ = nullptr;
  size_t size_;
};

}  // namespace rushlight
