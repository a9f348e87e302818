#include "runtime/failure.h"

#include <executorch/runtime/platform/platform.h>
#include <executorch/runtime/platform/runtime.h>

#include <cstdio>
#include <stdexcept>

namespace rushlight {
namespace {

thread_local std::string first_reason;

void on_log(et_timestamp_t, et_pal_log_level_t level, const char*, const char*, size_t,
            const char* message, size_t) {
  if (level == kError) note_failure(message);
  // An abort follows, so nothing else will report this.
  if (level == kFatal) std::fprintf(stderr, "%s\n", message);
}

}  // namespace

void start_runtime() {
  executorch::runtime::register_pal(executorch::runtime::PalImpl::create(on_log, __FILE__));
  executorch::runtime::runtime_init();
}

void note_failure(const std::string& reason) {
  if (first_reason.empty()) first_reason = reason;
}

void forget_failure() { first_reason.clear(); }

void check(executorch::runtime::Error error) {
  const std::string reason = std::exchange(first_reason, {});
  if (error == executorch::runtime::Error::Ok) return;
  throw std::runtime_error(reason.empty() ? executorch::runtime::to_string(error) : reason);
}

}  // namespace rushlight
