#include "delegates/backend.h"

#include <executorch/runtime/backend/interface.h>

#include <algorithm>

#include "runtime/failure.h"

namespace rushlight {
namespace {

namespace et = executorch::runtime;

constexpr char kTheirs[] = "XnnpackBackend", kOurs[] = "RushlightFront";
static_assert(sizeof kTheirs == sizeof kOurs, "the name is replaced in place");

thread_local std::span<const Delegate> on_offer;
thread_local StopCheck* stop_check = nullptr;
// Asking may have to wait for Python's lock.
constexpr std::chrono::milliseconds kBetweenStopChecks(40);

class Backend : public et::BackendInterface {
 public:
  bool is_available() const override { return true; }

  et::Result<et::DelegateHandle*> init(et::BackendInitContext& context, et::FreeableBuffer* graph,
                                       et::ArrayRef<et::CompileSpec> specs) const override {
    if (on_offer.empty()) return et::Error::InvalidProgram;
    Handle handle = {on_offer.front().empty() ? nullptr : &on_offer.front(), nullptr};
    on_offer = on_offer.subspan(1);
    if (handle.ours) {
      graph->Free();
    } else {
      const auto made = xnnpack_->init(context, graph, specs);
      if (!made.ok()) return made.error();
      handle.theirs = made.get();
    }
    return new Handle(handle);
  }

  et::Error execute(et::BackendExecutionContext& context, et::DelegateHandle* opaque,
                    Arguments arguments) const override {
    const auto* handle = static_cast<Handle*>(opaque);
    // No exception may cross the runtime, which is built without them.
    try {
      if (stop_check && stop_check->ask()) return et::Error::InvalidState;
      if (!handle->ours) return xnnpack_->execute(context, handle->theirs, arguments);
      Slots slots(arguments);
      for (const auto& stage : *handle->ours) stage->run(slots);
    } catch (const std::exception& error) {
      note_failure(error.what());
      return et::Error::InvalidArgument;
    }
    return et::Error::Ok;
  }

  void destroy(et::DelegateHandle* opaque) const override {
    const std::unique_ptr<Handle> handle(static_cast<Handle*>(opaque));
    if (handle && handle->theirs) xnnpack_->destroy(handle->theirs);
  }

 private:
  struct Handle {
    const Delegate* ours;
    et::DelegateHandle* theirs;
  };

  et::BackendInterface* const xnnpack_ = et::get_backend_class(kTheirs);
};

size_t packed_size(const std::vector<DelegatePlan>& plans) {
  size_t size = 0;
  for (const DelegatePlan& plan : plans) {
    for (const auto& stage : plan.stages) {
      const auto* linear = std::get_if<LinearPlan>(&stage);
      if (!linear) continue;
      for (const LayerPlan& layer : linear->layers)
        size += packed_size(linear->shape, layer.outputs);
    }
  }
  return size;
}

}  // namespace

std::vector<PinnedBytes> with_our_backend(std::vector<PinnedBytes> pinned,
                                          const std::vector<DelegatePlan>& plans) {
  for (const DelegatePlan& plan : plans) pinned.push_back({plan.name_offset, kOurs});
  return pinned;
}

Delegates::Delegates(const std::vector<DelegatePlan>& plans, const MappedFiles& files,
                     const Kernels& kernels, const LinearKernels* linear, const Delegates* sibling,
                     Progress* progress)
    : packed_(linear ? packed_size(plans) : 0, MappedMemory::Use::kAllOfIt) {
  uint8_t* room = packed_.data();
  size_t done = 0;
  const auto pack = [&](const LinearPlan& plan) -> std::shared_ptr<Stage> {
    if (auto shared = sibling ? sibling->find(plan) : nullptr) return shared;
    auto layers = std::make_shared<LinearLayers>(kernels, *linear, plan.shape, plan.input_slot);
    for (const LayerPlan& layer : plan.layers) {
      layers->add(
          {layer.output_slot, layer.outputs, files.bytes(layer.weights), files.bytes(layer.scales),
           files.bytes(layer.bias), layer.half_bias, layer.wide_weights},
          room);
      for (const FileRange& part : {layer.weights, layer.scales, layer.bias}) files.release(part);
      done += packed_size(plan.shape, layer.outputs);
    }
    linear_.emplace_back(plan, layers);
    if (progress) progress->share = static_cast<double>(done) / packed_.size();
    return layers;
  };
  const auto is_linear = [](const auto& stage) {
    return std::holds_alternative<LinearPlan>(stage);
  };
  for (const DelegatePlan& plan : plans) {
    Delegate& delegate = delegates_.emplace_back();
    if (!linear && std::ranges::any_of(plan.stages, is_linear)) continue;
    for (const auto& stage : plan.stages) {
      const auto* steps = std::get_if<ElementwisePlan>(&stage);
      delegate.push_back(
          steps ? std::make_shared<Elementwise>(kernels, steps->input_slots, steps->steps)
                : pack(std::get<LinearPlan>(stage)));
    }
  }
}

std::shared_ptr<Stage> Delegates::find(const LinearPlan& plan) const {
  for (const auto& [own, delegate] : linear_) {
    if (own == plan) return delegate;
  }
  return nullptr;
}

Delegates::Offer::Offer(const Delegates& delegates) { on_offer = delegates.delegates_; }
Delegates::Offer::~Offer() { on_offer = {}; }

StopCheck::StopCheck(const std::function<bool()>& should_stop) : should_stop_(should_stop) {
  if (should_stop) stop_check = this;
}

StopCheck::~StopCheck() { stop_check = nullptr; }

bool StopCheck::ask() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_time_) return false;
  next_time_ = now + kBetweenStopChecks;
  return stopped_ = should_stop_();
}

void register_backend() {
  static Backend backend;
  check(et::register_backend({kOurs, &backend}));
}

}  // namespace rushlight
