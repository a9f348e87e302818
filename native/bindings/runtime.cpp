#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/kernel/operator_registry.h>
#include <pybind11/functional.h>

#include <map>
#include <set>
#include <tuple>

#include "bindings/bindings.h"
#include "kernels/dispatch.h"
#include "runtime/failure.h"
#include "runtime/loaded_method.h"

namespace rushlight {
namespace {

using namespace py::literals;

struct TypeName {
  ScalarType type;
  char kind;
  int size;
};

// numpy has no bfloat16, so its bits travel as uint16.
constexpr TypeName kTypes[] = {
    {ScalarType::Long, 'i', 8},     {ScalarType::Float, 'f', 4}, {ScalarType::Half, 'f', 2},
    {ScalarType::BFloat16, 'u', 2}, {ScalarType::Int, 'i', 4},   {ScalarType::Bool, 'b', 1},
    {ScalarType::Byte, 'u', 1},     {ScalarType::Char, 'i', 1},
};

InputTensor to_input(const py::array& array) {
  if (!(array.flags() & py::array::c_style)) throw std::runtime_error("an input is not contiguous");
  for (const TypeName& name : kTypes) {
    if (name.kind != array.dtype().kind() || name.size != array.itemsize()) continue;
    return {name.type, {array.shape(), array.shape() + array.ndim()}, array.data()};
  }
  throw std::runtime_error("an input has a type that no model takes");
}

py::array to_view(const Tensor& tensor, py::handle owner) {
  for (const TypeName& name : kTypes) {
    if (name.type != tensor.scalar_type()) continue;
    const std::vector<py::ssize_t> shape(tensor.sizes().begin(), tensor.sizes().end());
    return {py::dtype(name.kind + std::to_string(name.size)), shape, tensor.const_data_ptr(),
            owner};
  }
  throw std::runtime_error("an output has a type that numpy cannot hold");
}

py::object run(const py::object& self, const std::vector<py::array>& arrays, CacheSet& caches,
               const std::function<bool()>& should_stop) {
  auto& method = self.cast<LoadedMethod&>();
  std::vector<InputTensor> inputs;
  for (const py::array& array : arrays) inputs.push_back(to_input(array));
  const std::optional<std::vector<Tensor>> outputs = [&] {
    const py::gil_scoped_release unlocked;
    return method.run(inputs, caches, should_stop);
  }();
  if (!outputs) return py::none();
  py::list views;
  for (const Tensor& output : *outputs) views.append(to_view(output, self));
  return views;
}

// `plan` is a DelegatePlan of engine/pte/delegates.py, whose parts are named tuples.
DelegatePlan to_plan(const py::object& plan) {
  static const std::map<std::string, Operation> kOperations = {
      {"add", Operation::kAdd},           {"subtract", Operation::kSubtract},
      {"multiply", Operation::kMultiply}, {"divide", Operation::kDivide},
      {"minimum", Operation::kMinimum},   {"negate", Operation::kNegate},
      {"square", Operation::kSquare},     {"inverse_root", Operation::kInverseRoot},
      {"sigmoid", Operation::kSigmoid},   {"join", Operation::kJoin},
      {"copy", Operation::kCopy}};
  using Layers = std::vector<std::tuple<int, int, FileRange, FileRange, FileRange, bool, bool>>;
  using Steps = std::vector<std::tuple<std::string, int, int, int, int, bool>>;
  DelegatePlan result = {plan.attr("name_offset").cast<size_t>(), {}};
  for (const py::handle stage : plan.attr("stages")) {
    if (py::hasattr(stage, "layers")) {
      const auto [bits, depth, group, input, layers] =
          stage.cast<std::tuple<int, int, int, int, Layers>>();
      LinearPlan linear = {{bits, depth, group}, input, {}};
      for (const auto& [slot, outputs, weights, scales, bias, half_bias, wide] : layers)
        linear.layers.push_back({slot, outputs, weights, scales, bias, half_bias, wide});
      result.stages.emplace_back(std::move(linear));
    } else {
      const auto [inputs, steps] = stage.cast<std::tuple<std::vector<int>, Steps>>();
      ElementwisePlan arithmetic = {inputs, {}};
      for (const auto& [name, left, right, slot, rank, half] : steps)
        arithmetic.steps.push_back({kOperations.at(name), left, right, slot, rank, half});
      result.stages.emplace_back(std::move(arithmetic));
    }
  }
  return result;
}

using CacheTuple = std::tuple<size_t, size_t, size_t, bool, int64_t, int64_t, int64_t>;
using EntryTuple =
    std::tuple<std::string, FileRange, int8_t, std::vector<int32_t>, std::vector<uint8_t>>;

std::unique_ptr<LoadedMethod> load(const std::vector<std::pair<int, size_t>>& files,
                                   const std::vector<std::pair<size_t, py::bytes>>& pinned,
                                   const std::vector<EntryTuple>& external, const std::string& name,
                                   const std::vector<CacheTuple>& caches, int64_t window,
                                   const py::sequence& planned, bool half, int threads,
                                   const LoadedMethod* sibling, Progress* progress) {
  StoredModel stored;
  for (const auto& [descriptor, size] : files) stored.files.push_back({descriptor, size});
  for (const auto& [offset, bytes] : pinned)
    stored.pinned.push_back({offset, std::string_view(bytes)});
  for (const auto& [key, range, type, shape, dim_order] : external)
    stored.external.push_back({key, range.first, range.second, ScalarType{type}, shape, dim_order});
  std::vector<DelegatePlan> plans;
  for (const py::object plan : planned) plans.push_back(to_plan(plan));
  const py::gil_scoped_release unlocked;
  std::vector<CacheDescription> described;
  for (const auto& [arena, offset, size, keys, capacity, heads, head_size] : caches) {
    described.push_back({arena, offset, size, keys ? CacheRole::kKeys : CacheRole::kValues,
                         capacity, heads, head_size});
  }
  return std::make_unique<LoadedMethod>(stored, name, described, window, plans, half, threads,
                                        sibling, progress);
}

py::array memory(const py::object& self, size_t arena, size_t offset, size_t size) {
  const std::span<uint8_t> bytes = self.cast<LoadedMethod&>().memory(arena, offset, size);
  return py::array_t<uint8_t>(std::ssize(bytes), bytes.data(), self);
}

py::list cache_memory(const py::object& self, int64_t positions) {
  py::list views;
  for (const std::span<uint8_t> bytes : self.cast<CacheSet&>().memory(positions))
    views.append(py::array_t<uint8_t>(std::ssize(bytes), bytes.data(), self));
  return views;
}

std::set<std::string> operator_names() {
  std::set<std::string> names;
  for (const auto& kernel : executorch::runtime::get_registered_kernels())
    names.insert(kernel.name_);
  return names;
}

std::set<std::string> backend_names() {
  std::set<std::string> names;
  for (size_t i = 0; i < executorch::runtime::get_num_registered_backends(); ++i) {
    names.insert(checked(executorch::runtime::get_backend_name(i)));
  }
  return names;
}

}  // namespace

void bind_runtime(py::module_& module) {
  start_runtime();
  register_backend();
  module.attr("BUILD") = RUSHLIGHT_BUILD;
  module.def("operators", operator_names);
  module.def("backends", backend_names);
  module.def("file_stamp", file_stamp, "descriptor"_a);
  module.def("vector_paths", vector_paths);
  const auto unlocked = py::call_guard<py::gil_scoped_release>();
  py::class_<Progress>(module, "Progress")
      .def(py::init())
      .def_property_readonly("share",
                             [](const Progress& progress) { return progress.share.load(); });
  py::class_<CacheSet>(module, "CacheSet")
      .def("clear", &CacheSet::clear, "half"_a, unlocked)
      .def("memory", cache_memory, "positions"_a)
      .def("bytes", &CacheSet::bytes, "positions"_a)
      .def("copy_from", &CacheSet::copy_from, "other"_a, "positions"_a, unlocked);
  py::class_<LoadedMethod>(module, "NativeMethod", py::release_gil_before_calling_cpp_dtor())
      .def(py::init(&load), "files"_a, "pinned"_a, "external"_a, "name"_a, "caches"_a, "window"_a,
           "plans"_a, "half"_a, "threads"_a, "sibling"_a, "progress"_a = py::none(),
           py::keep_alive<1, 11>())
      .def("new_caches", &LoadedMethod::new_caches)
      .def("run", run, "inputs"_a, "caches"_a, "should_stop"_a = py::none())
      .def("clear_memory", &LoadedMethod::clear_memory, unlocked)
      .def("memory", memory, "arena"_a, "offset"_a, "size"_a)
      .def_property_readonly("faulted", &LoadedMethod::faulted)
      .def_property_readonly("vector_path", &LoadedMethod::vector_path);
}

}  // namespace rushlight
