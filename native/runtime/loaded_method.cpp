#include "runtime/loaded_method.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "kernels/dispatch.h"
#include "operators/float_operators.h"
#include "operators/half_operators.h"
#include "runtime/failure.h"
#include "runtime/threads.h"

namespace rushlight {
namespace {

using executorch::runtime::MethodMeta;
using executorch::runtime::Program;
using executorch::runtime::Span;

// XNNPACK may read this far past the end of a tensor.
constexpr size_t kOverread = 128;

std::vector<MappedMemory> map_arenas(const MethodMeta& meta) {
  std::vector<MappedMemory> arenas;
  for (size_t i = 0; i < meta.num_memory_planned_buffers(); ++i) {
    arenas.emplace_back(checked(meta.memory_planned_buffer_size(i)) + kOverread,
                        MappedMemory::Use::kOnlyCommitted);
  }
  return arenas;
}

std::vector<Span<uint8_t>> spans_of(const std::vector<MappedMemory>& arenas) {
  std::vector<Span<uint8_t>> spans;
  for (const MappedMemory& arena : arenas) spans.emplace_back(arena.data(), arena.size());
  return spans;
}

std::vector<CacheDescription> by_offset(std::vector<CacheDescription> caches) {
  std::ranges::sort(caches, {}, &CacheDescription::offset);
  return caches;
}

}  // namespace

LoadedMethod::LoadedMethod(const StoredModel& stored, const std::string& name,
                           const std::vector<CacheDescription>& caches, int64_t window,
                           const std::vector<DelegatePlan>& plans, bool half, int threads,
                           const LoadedMethod* sibling, Progress* progress)
    : thread_pool_(hold_thread_pool(threads)),
      files_(stored.files, with_our_backend(stored.pinned, plans)),
      external_(files_, stored.external),
      caches_(by_offset(caches)),
      program_(
          checked(Program::load(&files_.program(), Program::Verification::InternalConsistency))),
      arenas_(map_arenas(checked(program_.method_meta(name.c_str())))),
      arena_spans_(spans_of(arenas_)),
      planned_({arena_spans_.data(), arena_spans_.size()}),
      memory_manager_(&lasting_, &planned_, &temporary_),
      operators_{chosen_kernels(), nullptr, window},
      delegates_(plans, files_, operators_.kernels, linear_kernels_of(operators_.kernels),
                 sibling ? &sibling->delegates_ : nullptr, progress),
      method_(load(name, half)) {
  for (const CacheDescription& cache : caches) {
    cache_tensors_.push_back({memory(cache.arena, cache.offset, 0).data(), cache.role,
                              cache.capacity, cache.heads, cache.head_size});
  }
  for (size_t i = 0; i < method_.outputs_size(); ++i) {
    const auto output = checked(method_.method_meta().output_tensor_meta(i));
    if (output.is_memory_planned()) continue;
    const MappedMemory& room = unplanned_outputs_.emplace_back(output.nbytes() + kOverread);
    check(method_.set_output_data_ptr(room.data(), room.size(), i));
  }
  // Of the pages that loading touched, calls need very few.
  files_.release_all();
}

executorch::runtime::Method LoadedMethod::load(const std::string& name, bool half) {
  commit_arenas();
  const Delegates::Offer offer(delegates_);
  const DataMap* external = external_.empty() ? nullptr : &external_;
  const auto operators = half ? half_operators() : float_operators();
  return checked(
      program_.load_method(name.c_str(), &memory_manager_, nullptr, external, nullptr, operators));
}

// All but the caches, whose numbers are in a CacheSet.
void LoadedMethod::commit_arenas() {
  for (size_t arena = 0; arena < arenas_.size(); ++arena) {
    size_t from = 0;
    for (const CacheDescription& cache : caches_) {
      if (cache.arena != arena) continue;
      memory(arena, cache.offset, cache.size);  // Throws if it is not in the arena.
      if (cache.offset > from) arenas_[arena].commit(from, cache.offset - from + kOverread);
      from = cache.offset + cache.size;
    }
    arenas_[arena].commit(from, arenas_[arena].size() - from);
  }
}

std::optional<std::vector<Tensor>> LoadedMethod::run(std::span<InputTensor> inputs,
                                                     CacheSet& caches,
                                                     const std::function<bool()>& should_stop) {
  if (inputs.size() != method_.inputs_size()) {
    throw std::runtime_error("the method takes " + std::to_string(method_.inputs_size()) +
                             " inputs, not " + std::to_string(inputs.size()));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    InputTensor& input = inputs[i];
    std::vector<uint8_t> order(input.shape.size());
    std::iota(order.begin(), order.end(), uint8_t{0});
    executorch::aten::TensorImpl tensor(input.type, std::ssize(input.shape), input.shape.data(),
                                        const_cast<void*>(input.data), order.data());
    check(method_.set_input(Tensor(&tensor), i));
  }
  BusGuard::arm();
  operators_.caches = &caches;
  const OperatorScope scope(operators_);
  StopCheck stop(should_stop);
  const executorch::runtime::Error error = method_.execute();
  if (stop.stopped()) {
    forget_failure();
    return std::nullopt;
  }
  check(error);
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < method_.outputs_size(); ++i)
    outputs.push_back(method_.get_output(i).toTensor());
  return outputs;
}

void LoadedMethod::clear_memory() {
  for (MappedMemory& arena : arenas_) arena.clear();
  commit_arenas();
}

std::span<uint8_t> LoadedMethod::memory(size_t arena, size_t offset, size_t size) {
  if (arena >= arenas_.size() || offset > arenas_[arena].size() ||
      size > arenas_[arena].size() - offset) {
    throw std::runtime_error("a tensor lies outside the method's memory");
  }
  return {arenas_[arena].data() + offset, size};
}

}  // namespace rushlight
