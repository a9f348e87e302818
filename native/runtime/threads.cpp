#include "runtime/threads.h"

#include <executorch/runtime/kernel/thread_parallel_interface.h>

#include <algorithm>
#include <atomic>
#include <mutex>

// The library exports these, but the wheel leaves out their header. On macOS it does not export
// the pthreadpool functions beneath them.
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t threads);
  void run(runtime::FunctionRef<void(size_t)> task, size_t count);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

namespace rushlight {

namespace extension = executorch::extension;

std::shared_ptr<const int> hold_thread_pool(int threads) {
  static std::mutex mutex;
  static std::weak_ptr<const int> holders;
  const std::lock_guard lock(mutex);
  std::shared_ptr<const int> held = holders.lock();
  if (!held) {
    extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(threads);
    holders = held = std::make_shared<const int>(threads);
  }
  return held;
}

void run_tasks(int64_t count, executorch::runtime::FunctionRef<void(int64_t)> task) {
  std::atomic<int64_t> next = 0;
  const auto work = [&](int64_t, int64_t) {
    for (int64_t index; (index = next.fetch_add(1, std::memory_order_relaxed)) < count;)
      task(index);
  };
  const int64_t workers = std::min(count, extension::get_thread_count());
  if (workers > 1) {
    extension::parallel_for(0, workers, 1, work);
  } else {
    work(0, 1);
  }
}

void run_shares(int64_t count, executorch::runtime::FunctionRef<void(int64_t)> task) {
  if (count == 1) return task(0);
  extension::threadpool::get_threadpool()->run([&](size_t index) { task(index); }, count);
}

}  // namespace rushlight
