// Chooses the kernels at run time, so that one build runs on every CPU of its architecture.
#pragma once

#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace rushlight {

// The names of the paths that this CPU can run, fastest first.
std::vector<std::string> vector_paths();

// The fastest path, or the one that RUSHLIGHT_VECTOR_PATH names. Throws if that one cannot run.
const Kernels& chosen_kernels();

}  // namespace rushlight
