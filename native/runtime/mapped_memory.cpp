#include "runtime/mapped_memory.h"

#include <stdexcept>
#include <string>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#endif
#ifdef RUSHLIGHT_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace rushlight {
namespace {

#ifdef RUSHLIGHT_SANITIZE
// AddressSanitizer knows nothing of where a mapping ends, so it is told of a margin after it.
constexpr size_t kMargin = 4096;
#else
constexpr size_t kMargin = 0;
#endif

// Maps fresh pages: over the old ones at `address`, or anywhere if it is null.
uint8_t* map(uint8_t* address, size_t usable) {
  const size_t size = usable + kMargin;
#ifdef _WIN32
  if (address) VirtualFree(address, size, MEM_DECOMMIT);
  void* mapped =
      VirtualAlloc(address, size, address ? MEM_COMMIT : MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  const bool failed = mapped == nullptr;
#else
  // Not MADV_DONTNEED, which does not zero on macOS.
  const int flags = MAP_PRIVATE | MAP_ANON | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void* mapped = mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  const bool failed = mapped == MAP_FAILED;
#endif
  if (failed) {
    throw std::runtime_error("there is not enough memory to reserve " +
                             std::to_string(size / 1000000) + " MB");
  }
#ifdef MADV_NOHUGEPAGE
  // With huge pages, the first token would touch 2 MB of every head's cache.
  madvise(mapped, size, MADV_NOHUGEPAGE);
#endif
#ifdef RUSHLIGHT_SANITIZE
  ASAN_POISON_MEMORY_REGION(static_cast<uint8_t*>(mapped) + usable, kMargin);
#endif
  return static_cast<uint8_t*>(mapped);
}

}  // namespace

MappedMemory::MappedMemory(size_t size, [[maybe_unused]] Use use) : size_(size) {
  if (size_) data_ = map(nullptr, size_);
#ifdef MADV_HUGEPAGE
  if (size_ && use == Use::kAllOfIt) madvise(data_, size_, MADV_HUGEPAGE);
#endif
}

MappedMemory::~MappedMemory() {
  if (!data_) return;
#ifdef RUSHLIGHT_SANITIZE
  ASAN_UNPOISON_MEMORY_REGION(data_ + size_, kMargin);
#endif
#ifdef _WIN32
  VirtualFree(data_, 0, MEM_RELEASE);
#else
  munmap(data_, size_ + kMargin);
#endif
}

void MappedMemory::clear() {
  if (data_) map(data_, size_);
}

}  // namespace rushlight
