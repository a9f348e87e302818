#include "sampler/penalties.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace rushlight {

Penalties::Penalties(const SamplerOptions& options, int vocabulary)
    : options_(options),
      enabled_(options.repeat_last_n != 0 &&
               (options.repeat_penalty != 1 || options.frequency_penalty != 0 ||
                options.presence_penalty != 0)) {
  if (!enabled_) return;
  counts_.resize(vocabulary);
  places_.resize(vocabulary);
  present_.reserve(vocabulary);
}

void Penalties::accept(std::span<const Token> history) {
  if (!enabled_) return;
  if (const Token token = history.back(); counts_[token]++ == 0) {
    places_[token] = static_cast<int>(present_.size());
    present_.push_back(token);
  }
  const int window = options_.repeat_last_n;
  if (window < 0 || std::ssize(history) <= window) return;
  if (const Token old = history[history.size() - 1 - window]; --counts_[old] == 0) {
    const Token moved = present_.back();
    present_[places_[moved] = places_[old]] = moved;
    present_.pop_back();
  }
}

void Penalties::apply(float* logits) const {
  for (const Token token : present_) {
    float& logit = logits[token];
    logit = logit > 0 ? logit / options_.repeat_penalty : logit * options_.repeat_penalty;
    logit -=
        static_cast<float>(counts_[token]) * options_.frequency_penalty + options_.presence_penalty;
  }
}

Dry::Dry(const SamplerOptions& options, int vocabulary, size_t capacity)
    : options_(options), enabled_(options.dry_multiplier != 0 && options.dry_penalty_last_n != 0) {
  if (!enabled_) return;
  breaks_.resize(vocabulary, Breaks::kNever);
  longest_.resize(vocabulary, -1);
  repeats_.reserve(capacity);
  for (const std::vector<Token>& breaker : options.dry_breakers) {
    Breaks& head = breaks_[breaker.front()];
    head = std::max(head, breaker.size() == 1 ? Breaks::kAlone : Breaks::kWithTail);
    if (breaker.size() > 1) long_breakers_.push_back(breaker);
  }
}

void Dry::apply(std::span<const Token> history, float* logits) {
  if (!enabled_) return;
  const int allowed = options_.dry_allowed_length, last_n = options_.dry_penalty_last_n;
  const auto window = last_n < 0 || last_n > std::ssize(history) ? history : history.last(last_n);
  const int size = static_cast<int>(window.size());
  if (size <= allowed) return;
  const int reach = tokens_since_breaker(window);
  if (reach < allowed) return;

  measure_repeats(window);
  for (int distance = 1; distance < size; ++distance) {
    int& longest = longest_[window[size - distance]];
    longest = std::max(longest, std::min(repeats_[distance], reach));
  }
  // Beyond this exponent, the power itself would overflow a float.
  const int cap = options_.dry_base > 1.000001f
                      ? static_cast<int>(88.7228391f / std::log(options_.dry_base))
                      : std::numeric_limits<int>::max();
  for (const Token token : window) {
    const int length = std::exchange(longest_[token], -1);
    if (length < allowed || breaks_[token] == Breaks::kAlone) continue;
    const double growth = std::pow(double{options_.dry_base}, std::min(length - allowed, cap));
    logits[token] -= static_cast<float>(options_.dry_multiplier * growth);
  }
}

int Dry::tokens_since_breaker(std::span<const Token> window) const {
  for (size_t start = window.size(); start-- > 0;) {
    if (breaks_[window[start]] == Breaks::kNever) continue;
    const auto rest = window.subspan(start);
    size_t length = breaks_[window[start]] == Breaks::kAlone;
    for (const std::vector<Token>& breaker : long_breakers_) {
      if (breaker.size() <= rest.size() &&
          std::ranges::equal(breaker, rest.first(breaker.size()))) {
        length = std::max(length, breaker.size());
      }
    }
    if (length) return static_cast<int>(rest.size() - length);
  }
  return static_cast<int>(window.size());
}

// The Z algorithm on the window read backwards: linear, however repetitive the text is.
void Dry::measure_repeats(std::span<const Token> window) {
  const int size = static_cast<int>(window.size());
  const auto back = window.rbegin();
  repeats_.resize(size);
  for (int distance = 1, left = 0, right = 0; distance < size; ++distance) {
    int length = distance < right ? std::min(repeats_[distance - left], right - distance) : 0;
    while (distance + length < size && back[length] == back[distance + length]) ++length;
    repeats_[distance] = length;
    if (distance + length > right) {
      left = distance;
      right = distance + length;
    }
  }
}

}  // namespace rushlight
