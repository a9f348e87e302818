#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace rushlight {

using Token = int32_t;

// As declared and validated in engine/sampling.py. A negative window means all the history.
struct SamplerOptions {
  float temperature, top_p, min_p;
  int top_k, min_keep;
  float repeat_penalty, frequency_penalty, presence_penalty;
  int repeat_last_n;
  float dry_multiplier, dry_base;
  int dry_allowed_length, dry_penalty_last_n;
  std::vector<std::vector<Token>> dry_breakers;
  float xtc_probability, xtc_threshold;
  std::vector<std::pair<Token, float>> logit_bias;
  std::vector<Token> allowed_tokens, banned_tokens;
  uint32_t seed;
};

}  // namespace rushlight
