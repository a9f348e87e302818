// Turns ExecuTorch's error codes and log lines into exceptions with a reason.
#pragma once

#include <executorch/runtime/core/error.h>
#include <executorch/runtime/core/result.h>

#include <string>
#include <utility>

namespace rushlight {

// Starts the runtime with its log held back from the terminal.
void start_runtime();

// The first reason noted on this thread goes into the next exception that `check` throws.
void note_failure(const std::string& reason);
void forget_failure();

void check(executorch::runtime::Error error);

template <typename T>
T checked(executorch::runtime::Result<T>&& result) {
  check(result.error());
  return std::move(result.get());
}

}  // namespace rushlight
