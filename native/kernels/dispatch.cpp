#include "kernels/dispatch.h"

#include <cstdlib>
#include <stdexcept>

#if defined(RUSHLIGHT_X86)
#include <cpuid.h>
#endif
#if defined(RUSHLIGHT_AMX)
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace rushlight {
namespace {

#if defined(RUSHLIGHT_X86)
struct Features {
  bool avx2, avx_vnni, avx512;
};

// Not __builtin_cpu_supports, whose library a Windows build does not link.
Features features() {
  constexpr unsigned kNeeded = bit_OSXSAVE | bit_FMA | bit_F16C;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & kNeeded) != kNeeded) return {};
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return {};
  // The system must also save the wider registers when it switches threads.
  constexpr unsigned kSaves256 = 0x06, kSaves512 = 0xe6;
  unsigned saved;
  asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  const bool avx2 = (b & bit_AVX2) && (saved & kSaves256) == kSaves256;
  const bool avx512 = (b & bit_AVX512F) && (c & bit_AVX512VNNI) && (saved & kSaves512) == kSaves512;
  const bool has_next_leaf = a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d);
  return {avx2, avx2 && has_next_leaf && (a & bit_AVXVNNI), avx512};
}
#endif

#if defined(RUSHLIGHT_AMX)
// Linux lends a process AMX's registers only if it asks, and refuses on a CPU without them.
bool may_use_amx() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  constexpr unsigned kAmxInt8 = 1u << 25;
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX512BW) && (d & kAmxInt8) &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

std::string forced_path() {
  const char* setting = std::getenv("RUSHLIGHT_VECTOR_PATH");
  return setting ? setting : "";
}

std::vector<const Kernels*> runnable() {
  std::vector<const Kernels*> found;
#if defined(RUSHLIGHT_X86)
  const Features cpu = features();
  if (cpu.avx512) found.push_back(&kernels::avx512);
  if (cpu.avx_vnni) found.push_back(&kernels::avx_vnni);
  if (cpu.avx2) found.push_back(&kernels::avx2);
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
  const std::string forced = forced_path();
  std::string offered;
  for (const Kernels* path : runnable()) {
    if (forced.empty() || forced == path->name) return *path;
    offered += (offered.empty() ? "" : ", ") + std::string(path->name);
  }
  throw std::runtime_error("RUSHLIGHT_VECTOR_PATH is '" + forced + "', but this CPU runs only " +
                           offered);
}

const LinearKernels* linear_kernels_of([[maybe_unused]] const Kernels& path) {
#if defined(RUSHLIGHT_AMX)
  if (&path == &kernels::avx512 && forced_path().empty() && may_use_amx())
    return &linear_kernels::amx;
#endif
#if defined(RUSHLIGHT_X86)
  if (&path == &kernels::avx512) return &linear_kernels::avx512;
  if (&path == &kernels::avx_vnni) return &linear_kernels::avx_vnni;
  if (&path == &kernels::avx2) return &linear_kernels::avx2;
#endif
  return nullptr;
}

RoundInt4 rounding_of([[maybe_unused]] const Kernels& path) {
#if defined(RUSHLIGHT_X86)
  if (&path == &kernels::avx512) return rounding::avx512;
  if (&path == &kernels::avx_vnni) return rounding::avx_vnni;
  if (&path == &kernels::avx2) return rounding::avx2;
#elif defined(RUSHLIGHT_ARM)
  if (&path == &kernels::neon) return rounding::neon;
#endif
  return rounding::baseline;
}

}  // namespace rushlight
