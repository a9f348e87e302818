#include "sampler/candidates.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace rushlight {
namespace {

// Ties go to the lower id, so that a reply does not depend on the standard library's sort.
constexpr auto better = [](const Candidate& a, const Candidate& b) {
  return a.logit > b.logit || (a.logit == b.logit && a.token < b.token);
};

Candidate candidate_at(std::span<const float> logits, size_t index) {
  if (!(logits[index] < INFINITY)) {
    throw std::runtime_error("the model gave a logit that is NaN or infinity");
  }
  return {static_cast<Token>(index), logits[index], 0.0f};
}

}  // namespace

void Candidates::take_top_k(std::span<const float> logits, size_t k) {
  live_ = std::span(storage_).first(k ? std::min(k, logits.size()) : logits.size());
  for (size_t i = 0; i < live_.size(); ++i) live_[i] = candidate_at(logits, i);
  sorted_ = k > 0;
  if (sorted_) {
    // A heap with the worst kept candidate on top. Nearly every block has nothing that beats it,
    // and finding that out is a loop without branches, which the compiler vectorizes.
    constexpr size_t kBlock = 64;
    std::ranges::make_heap(live_, better);
    for (size_t start = live_.size(); start < logits.size(); start += kBlock) {
      const size_t end = std::min(start + kBlock, logits.size());
      const float worst = live_.front().logit;
      int beaten = 0;
      for (size_t i = start; i < end; ++i) beaten += logits[i] <= worst;
      if (beaten == static_cast<int>(end - start)) continue;
      for (size_t i = start; i < end; ++i) {
        if (logits[i] <= live_.front().logit) continue;
        std::ranges::pop_heap(live_, better);
        live_.back() = candidate_at(logits, i);
        std::ranges::push_heap(live_, better);
      }
    }
    std::ranges::sort_heap(live_, better);
  }
  if (best_logit() == -INFINITY) throw std::runtime_error("every token is masked or banned");
}

void Candidates::keep_top_p(float p, size_t min_keep) {
  if (p >= 1) return;
  compute_probabilities();
  size_t ordered = sorted_ ? live_.size() : 0, kept = 0;
  for (float total = 0;
       kept < live_.size() && (total < p || kept < std::max<size_t>(min_keep, 1));) {
    if (kept == ordered) {
      // Sort only as far as needed: the head of a distribution is usually short.
      ordered = std::min(std::max<size_t>(256, ordered * 8), live_.size());
      std::partial_sort(live_.begin() + kept, live_.begin() + ordered, live_.end(), better);
    }
    total += live_[kept++].probability;
  }
  live_ = live_.first(kept);
  sorted_ = true;
}

void Candidates::keep_min_p(float p, size_t min_keep) {
  if (p <= 0) return;
  const float floor = best_logit() + std::log(p);
  const auto too_unlikely = [&](const Candidate& c) { return c.logit < floor; };
  const size_t passing = live_.size() - std::ranges::count_if(live_, too_unlikely);
  if (passing >= min_keep) {
    live_ = {live_.begin(), std::remove_if(live_.begin(), live_.end(), too_unlikely)};
  } else {
    sort();
    live_ = live_.first(std::min(min_keep, live_.size()));
  }
}

void Candidates::exclude_top_choices(float threshold, size_t min_keep) {
  sort();
  compute_probabilities();
  const size_t likely = std::ranges::count_if(
      live_, [&](const Candidate& c) { return c.probability >= threshold && c.logit > -INFINITY; });
  if (likely >= 2 && live_.size() - (likely - 1) >= min_keep) live_ = live_.subspan(likely - 1);
}

void Candidates::apply_temperature(float temperature) {
  // A temperature so small that the division overflows is as good as zero.
  if (temperature <= 0 || !std::isfinite(best_logit() / temperature)) {
    live_ = {std::ranges::min_element(live_, better), 1};
    return;
  }
  for (Candidate& candidate : live_) candidate.logit /= temperature;
}

Token Candidates::draw(double chance) {
  const float best = best_logit();
  double total = 0, running = 0;
  for (Candidate& c : live_) total += c.probability = std::exp(c.logit - best);
  Token chosen = 0;
  for (const Candidate& candidate : live_) {
    if (candidate.probability == 0) continue;
    chosen = candidate.token;
    if ((running += candidate.probability) >= chance * total) break;
  }
  return chosen;
}

float Candidates::best_logit() const {
  return sorted_ ? live_.front().logit : std::ranges::min_element(live_, better)->logit;
}

void Candidates::sort() {
  if (!std::exchange(sorted_, true)) std::ranges::sort(live_, better);
}

void Candidates::compute_probabilities() {
  const float best = best_logit();
  float total = 0;
  for (Candidate& c : live_) total += c.probability = std::exp(c.logit - best);
  for (Candidate& c : live_) c.probability /= total;
}

}  // namespace rushlight
