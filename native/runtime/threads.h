// ExecuTorch's one thread pool, which XNNPACK and our operators share.
#pragma once

#include <executorch/runtime/core/function_ref.h>

#include <cstdint>
#include <memory>

namespace rushlight {

// Sizes the pool, and keeps it from being resized while the result lives: delegates hold a
// pointer to it. While there is another holder, the size stays as it is.
std::shared_ptr<const int> hold_thread_pool(int threads);

// Runs tasks 0 to count - 1, each free thread taking the next. Tasks must not throw.
void run_tasks(int64_t count, executorch::runtime::FunctionRef<void(int64_t)> task);

// The same for tasks of equal size. Each thread takes a contiguous range, which streams best from
// memory, and then steals work from the end of the other threads' ranges.
void run_shares(int64_t count, executorch::runtime::FunctionRef<void(int64_t)> task);

}  // namespace rushlight
