#pragma once

#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/runtime/executor/program.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delegates/backend.h"
#include "operators/operators.h"
#include "runtime/data_map.h"
#include "runtime/mapped_memory.h"

namespace rushlight {

// A CacheTensor, by its place in planned memory.
struct CacheDescription {
  size_t arena, offset, size;
  CacheRole role;
  int64_t capacity, heads, head_size;
};

// A model's open files, and those of their bytes that must not change under the runtime.
struct StoredModel {
  std::vector<FileDescription> files;
  std::vector<PinnedBytes> pinned;
  std::vector<DataEntry> external;
};

struct InputTensor {
  ScalarType type;
  std::vector<int32_t> shape;
  const void* data;
};

// One method of a `.pte` file, with its weights and planned memory. For one thread at a time.
class LoadedMethod {
 public:
  // Linear layers that `sibling` has too are not packed again. It is null, or another method of
  // the same file that outlives this one and never runs at the same time. With `half`, it uses
  // `half_operators`, and otherwise `float_operators`.
  LoadedMethod(const StoredModel& stored, const std::string& name,
               const std::vector<CacheDescription>& caches, int64_t window,
               const std::vector<DelegatePlan>& plans, bool half, int threads,
               const LoadedMethod* sibling, Progress* progress);

  // Empty caches for a further sequence.
  CacheSet new_caches() const { return CacheSet(cache_tensors_); }
  // `caches` is from `new_caches`. The results are valid until the next call. There are none if
  // `should_stop` ended the call, which leaves its state partly written.
  std::optional<std::vector<Tensor>> run(std::span<InputTensor> inputs, CacheSet& caches,
                                         const std::function<bool()>& should_stop);

  // Zeroes all planned memory, and frees its pages.
  void clear_memory();
  std::span<uint8_t> memory(size_t arena, size_t offset, size_t size);

  // Whether some of the file could not be read, so that no result since can be trusted.
  bool faulted() const { return files_.faulted(); }
  const char* vector_path() const { return operators_.kernels.name; }

 private:
  executorch::runtime::Method load(const std::string& name, bool half);
  void commit_arenas();

  std::shared_ptr<const int> thread_pool_;
  MappedFiles files_;
  DataMap external_;
  std::vector<CacheDescription> caches_;  // In the order of their offsets.
  executorch::runtime::Program program_;
  std::vector<MappedMemory> arenas_, unplanned_outputs_;
  std::vector<executorch::runtime::Span<uint8_t>> arena_spans_;
  executorch::runtime::HierarchicalAllocator planned_;
  executorch::extension::MallocMemoryAllocator lasting_, temporary_;
  executorch::runtime::MemoryManager memory_manager_;
  OperatorState operators_;
  std::vector<CacheTensor> cache_tensors_;
  Delegates delegates_;
  executorch::runtime::Method method_;
};

}  // namespace rushlight
