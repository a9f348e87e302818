#include "kernels/dispatch.h"

#include <cstdlib>
#include <stdexcept>

namespace rushlight {
namespace {

std::vector<const Kernels*> runnable() {
  std::vector<const Kernels*> found;
#if defined(RUSHLIGHT_X86)
  if (__builtin_cpu_supports("avx512f")) found.push_back(&kernels::avx512);
  // Every CPU with both of these has F16C too.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    found.push_back(&kernels::avx2);
#elif defined(RUSHLIGHT_ARM)
  found.push_back(&kernels::neon);
#endif
  found.push_back(&kernels::baseline);
  return found;
}

}  // namespace

std::vector<std::string> vector_paths() {
  std::vector<std::string> names;
  for (const Kernels* path : runnable()) names.emplace_back(path->name);
  return names;
}

const Kernels& chosen_kernels() {
  const char* setting = std::getenv("RUSHLIGHT_VECTOR_PATH");
  const std::string forced = setting ? setting : "";
  std::string offered;
  for (const Kernels* path : runnable()) {
    if (forced.empty() || forced == path->name) return *path;
    offered += (offered.empty() ? "" : ", ") + std::string(path->name);
  }
  throw std::runtime_error("RUSHLIGHT_VECTOR_PATH is '" + forced + "', but this CPU runs only " +
                           offered);
}

const LinearKernels* linear_kernels_of([[maybe_unused]] const Kernels& path) {
#if defined(RUSHLIGHT_X86)
  if (&path == &kernels::avx512 && __builtin_cpu_supports("avx512vnni"))
    return &linear_kernels::avx512;
  if (&path != &kernels::baseline) return &linear_kernels::avx2;
#endif
  return nullptr;
}

}  // namespace rushlight
