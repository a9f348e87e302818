// Checks one vector path against plain double arithmetic. It needs neither Python nor ExecuTorch,
// so it can be cross-compiled and run under an emulator.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "kernels/kernels.h"

using namespace rushlight;

namespace {

const Kernels& path = kernels::RUSHLIGHT_VECTOR_PATH;
std::mt19937 generator(1);
long comparisons = 0;

void expect_near(double ours, double expected, double tolerance, const char* what) {
  ++comparisons;
  if (ours == expected || std::abs(ours - expected) <= tolerance) return;
  std::printf("%s: %s gave %.9g, not %.9g\n", path.name, what, ours, expected);
  std::exit(1);
}

std::vector<float> random_floats(size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = std::normal_distribution<float>()(generator);
  return values;
}

// Of either sign, and between a sixteenth and two.
std::vector<uint16_t> random_halves(size_t count) {
  std::vector<uint16_t> halves(count);
  for (uint16_t& half : halves) half = (generator() & 0x8000) | (0x2c00 + generator() % 0x1400);
  return halves;
}

std::vector<float> widened(const std::vector<uint16_t>& halves) {
  std::vector<float> floats(halves.size());
  path.widen_half(halves.data(), floats.data(), halves.size());
  return floats;
}

struct Cache {
  static constexpr int kPositions = 3 * kSpan;
  const int size, stride = (size + kValueAlignment - 1) / kValueAlignment * kValueAlignment;
  const std::vector<uint16_t> half_keys = random_halves(kPositions * size);
  const std::vector<uint16_t> half_values = random_halves(kPositions * stride);
  const std::vector<float> keys = widened(half_keys), values = widened(half_values);

  std::vector<float> attend(const QueryRow* rows, int count, bool half = false) const {
    std::vector<float> out(count * stride), room(count * stride);
    std::vector<Partial> sums, next;
    for (int r = 0; r < count; ++r) {
      sums.push_back({-INFINITY, 0, &out[r * stride]});
      next.push_back({0, 0, &room[r * stride]});
    }
    for (int first = 0; first < kPositions; first += kSpan) {
      KeyValueSpan span = {&keys[first * size], &values[first * stride], first, size, stride};
      if (half)
        span = {&half_keys[first * size], &half_values[first * stride], first, size, stride, true};
      path.attend(span, rows, count, next.data());
      for (int r = 0; r < count; ++r) path.merge(sums[r], next[r], stride);
    }
    for (size_t i = 0; i < out.size(); ++i) out[i] /= sums[i / stride].total;
    return out;
  }

  std::vector<double> attend_plainly(const QueryRow& row) const {
    std::vector<double> out(size);
    double total = 0;
    for (int p = 0; p < row.visible; ++p) {
      double score = row.mask ? row.mask[p] : 0;
      const float* key = &keys[(p - p % kKeyBlock) * size + p % kKeyBlock];
      for (int d = 0; d < size; ++d) score += double{row.query[d]} * key[d * kKeyBlock];
      const double weight = std::exp(score);
      total += weight;
      for (int d = 0; d < size; ++d) out[d] += weight * values[p * stride + d];
    }
    for (double& value : out) value /= total;
    return out;
  }
};

void check_attention(int size, int count, bool masked) {
  const Cache cache{size};
  std::vector<float> queries = random_floats(count * size), mask = random_floats(Cache::kPositions);
  for (float& value : queries) value *= 2 / std::sqrt(static_cast<float>(size));
  std::fill_n(mask.begin() + 1, 2 * kSpan, -INFINITY);
  std::vector<QueryRow> rows;
  for (int r = 0; r < count; ++r) {
    const int64_t visible = 1 + generator() % Cache::kPositions;
    rows.push_back({&queries[r * size], masked ? mask.data() : nullptr, visible});
  }
  const std::vector<float> together = cache.attend(rows.data(), count);
  for (int r = 0; r < count; ++r) {
    const std::vector<double> expected = cache.attend_plainly(rows[r]);
    const std::vector<float> alone = cache.attend(&rows[r], 1, r % 2);
    for (int d = 0; d < size; ++d) {
      expect_near(together[r * cache.stride + d], expected[d], 2e-5, "attention");
      expect_near(together[r * cache.stride + d], alone[d], 0, "a row beside others");
    }
  }
}

void check_hadamard(unsigned size) {
  const std::vector<float> input = random_floats(size);
  std::vector<float> output = input;
  path.hadamard(output.data(), size);
  for (unsigned i = 0; i < size; i += 1 + size / 100) {
    double sum = 0;
    for (unsigned j = 0; j < size; ++j) sum += std::popcount(i & j) % 2 ? -input[j] : input[j];
    expect_near(output[i], sum / std::sqrt(size), 1e-5, "hadamard");
  }
}

void check_every_half() {
  std::vector<uint16_t> halves;
  for (int bits = 0; bits <= 0x7c00; ++bits)
    halves.insert(halves.end(), {uint16_t(bits), uint16_t(bits | 0x8000)});
  const std::vector<float> floats = widened(halves);
  for (size_t i = 0; i < halves.size(); ++i) {
    const int exponent = halves[i] >> 10 & 31, fraction = halves[i] & 1023;
    double size = std::ldexp(exponent ? 1024 + fraction : 2 * fraction, exponent - 25);
    if (exponent == 31) size = INFINITY;
    expect_near(floats[i], halves[i] >> 15 ? -size : size, 0, "widen_half");
  }
}

void check_sigmoid() {
  std::vector<float> input = random_floats(1003), output(input.size());
  for (float& value : input) value *= 30;
  const Operand all = {input.data(), std::ssize(input), 0};
  path.elementwise(Operation::kSigmoid, all, all, output.data(), 1);
  for (size_t i = 0; i < input.size(); ++i)
    expect_near(output[i], 1 / (1 + std::exp(-double{input[i]})), 3e-7, "sigmoid");
}

}  // namespace

int main() {
  for (int size : {1, 21, 48, 64, 128}) {
    for (int count : {2, 3, 4, 5, 13}) check_attention(size, count, count % 2 == size % 2);
  }
  for (unsigned size = 1; size <= 8192; size *= 2) check_hadamard(size);
  check_every_half();
  check_sigmoid();
  std::printf("%s: %ld comparisons agree\n", path.name, comparisons);
}
