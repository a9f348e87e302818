#include "sampler/sampler.h"

#include <optional>

#include "bindings/bindings.h"

namespace rushlight {
namespace {

using namespace py::literals;

// `declared` is a SamplingOptions.
std::unique_ptr<Sampler> make_sampler(const py::object& declared, uint32_t seed,
                                      std::vector<std::vector<Token>> dry_breakers, int vocabulary,
                                      size_t capacity) {
  SamplerOptions options;
  const auto read = [&]<typename T>(T& field, const char* name) {
    field = declared.attr(name).cast<T>();
  };
  read(options.temperature, "temperature");
  read(options.top_k, "top_k");
  read(options.top_p, "top_p");
  read(options.min_p, "min_p");
  read(options.min_keep, "min_keep");
  read(options.repeat_penalty, "repeat_penalty");
  read(options.frequency_penalty, "frequency_penalty");
  read(options.presence_penalty, "presence_penalty");
  read(options.repeat_last_n, "repeat_last_n");
  read(options.dry_multiplier, "dry_multiplier");
  read(options.dry_base, "dry_base");
  read(options.dry_allowed_length, "dry_allowed_length");
  read(options.dry_penalty_last_n, "dry_penalty_last_n");
  read(options.xtc_probability, "xtc_probability");
  read(options.xtc_threshold, "xtc_threshold");
  read(options.logit_bias, "logit_bias");
  read(options.allowed_tokens, "allowed_tokens");
  read(options.banned_tokens, "banned_tokens");
  options.dry_breakers = std::move(dry_breakers);
  options.seed = seed;
  return std::make_unique<Sampler>(std::move(options), vocabulary, capacity);
}

void accept(Sampler& sampler, const std::vector<Token>& tokens) {
  for (const Token token : tokens) sampler.accept(token);
}

Token sample(Sampler& sampler, py::array_t<float, py::array::c_style> logits,
             std::optional<py::array_t<uint32_t, py::array::c_style>> allowed) {
  const std::span<float> values(logits.mutable_data(), logits.size());
  std::span<const uint32_t> bits;
  if (allowed) bits = {allowed->data(), static_cast<size_t>(allowed->size())};
  const py::gil_scoped_release unlocked;
  return sampler.sample(values, bits);
}

std::vector<std::pair<Token, float>> candidates(const Sampler& sampler) {
  std::vector<std::pair<Token, float>> pairs;
  for (const Candidate& candidate : sampler.candidates())
    pairs.emplace_back(candidate.token, candidate.logit);
  return pairs;
}

}  // namespace

void bind_sampler(py::module_& module) {
  py::class_<Sampler>(module, "Sampler")
      .def(py::init(&make_sampler), "options"_a, "seed"_a, "dry_breakers"_a, "vocabulary"_a,
           "capacity"_a)
      .def("accept", accept, "tokens"_a)
      .def("sample", sample, "logits"_a.noconvert(), "allowed"_a.noconvert() = py::none())
      .def("candidates", candidates);
}

}  // namespace rushlight
