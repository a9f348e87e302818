// Stands between a program and XNNPACK. It runs the delegates that we have our own code for, and
// hands the others on.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "delegates/elementwise.h"
#include "delegates/linear_layers.h"
#include "runtime/mapped_files.h"
#include "runtime/mapped_memory.h"

namespace rushlight {

struct LayerPlan {
  int output_slot, outputs;
  FileRange weights, scales, bias;
  bool half_bias, wide_weights;

  bool operator==(const LayerPlan&) const = default;
};

struct LinearPlan {
  LinearShape shape;
  int input_slot;
  std::vector<LayerPlan> layers;

  bool operator==(const LinearPlan&) const = default;
};

struct ElementwisePlan {
  std::vector<int> input_slots;
  std::vector<ElementStep> steps;
};

// One of a method's XNNPACK delegates, as engine/pte/delegates.py reads it.
struct DelegatePlan {
  size_t name_offset;  // Where the file names its backend.
  std::vector<std::variant<LinearPlan, ElementwisePlan>> stages;  // None if it is left to XNNPACK.
};

// Adds the bytes that rename the planned delegates' backend to ours. ExecuTorch finds a backend by
// name alone, and has no way to replace one.
std::vector<PinnedBytes> with_our_backend(std::vector<PinnedBytes> pinned,
                                          const std::vector<DelegatePlan>& plans);

// What share of the weights has been packed, for another thread to read.
struct Progress {
  std::atomic<double> share = 0;
};

// A method's delegates, with their weights packed.
class Delegates {
 public:
  Delegates(const std::vector<DelegatePlan>& plans, const MappedFiles& files,
            const Kernels& kernels, const LinearKernels* linear, const Delegates* sibling,
            Progress* progress);

  // While this lives, a method that loads on this thread takes these delegates, in their order.
  class Offer {
   public:
    explicit Offer(const Delegates& delegates);
    ~Offer();
  };

 private:
  std::shared_ptr<Stage> find(const LinearPlan& plan) const;

  MappedMemory packed_;
  std::vector<std::pair<LinearPlan, std::shared_ptr<Stage>>> linear_;
  std::vector<Delegate> delegates_;  // Empty where XNNPACK does the work.
};

// While this lives, a call on this thread asks `should_stop` now and then, before a delegate, and
// fails if so.
class StopCheck {
 public:
  explicit StopCheck(const std::function<bool()>& should_stop);
  StopCheck(const StopCheck&) = delete;
  ~StopCheck();

  bool ask();
  bool stopped() const { return stopped_; }

 private:
  const std::function<bool()>& should_stop_;
  std::chrono::steady_clock::time_point next_time_ = {};
  bool stopped_ = false;
};

void register_backend();

}  // namespace rushlight
