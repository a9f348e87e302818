// Sums of products of bytes, with AVX2, and with AVX-VNNI where it is compiled for that.
#pragma once

#include <string.h>

#include "kernels/vector_avx2.h"

namespace rushlight {
namespace {

// Four bytes in each lane.
struct Bytes {
  __m256i v;

  static Bytes load(const uint8_t* from) {
    return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))};
  }
  static Bytes in_every_lane(const int8_t* four) {
    int32_t word;
    memcpy(&word, four, sizeof word);
    return {_mm256_set1_epi32(word)};
  }
  Bytes low_halves() const { return {_mm256_and_si256(v, _mm256_set1_epi8(15))}; }
  Bytes high_halves() const { return Bytes{_mm256_srli_epi32(v, 4)}.low_halves(); }
};

// Unsigned weights times signed inputs. `settle` must follow every kGroupUnit inputs. A tile has
// at most kTileRows rows, and kInRegisters of these.
#ifdef __AVXVNNI__
template <int Bits>
struct ByteSum {
  static constexpr int kTileRows = 6, kInRegisters = 12;
  __m256i total;

  static ByteSum from(int32_t offset) { return {_mm256_set1_epi32(offset)}; }
  static ByteSum load(const void* from, int32_t offset = 0) {
    const __m256i sums = _mm256_loadu_si256(static_cast<const __m256i*>(from));
    return {_mm256_add_epi32(sums, _mm256_set1_epi32(offset))};
  }
  void store(void* to) const { _mm256_storeu_si256(static_cast<__m256i*>(to), total); }
  void add(Bytes weights, Bytes inputs) {
    // With the intrinsic, GCC 12 copies the sum to another register and back at every step.
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(total) : "x"(weights.v), "x"(inputs.v));
  }
  void settle() {}
  Vec floats() const { return {_mm256_cvtepi32_ps(total)}; }
};
#else
// AVX2 multiplies bytes into 16 bits. Those hold kGroupUnit products of 4-bit weights but not two
// of 8-bit ones, which are therefore taken in halves.
template <int Bits>
struct ByteSum {
  static constexpr int kTileRows = Bits == 4 ? 5 : 4, kInRegisters = Bits == 4 ? 10 : 4;
  __m256i total, low, high;

  static ByteSum from(int32_t offset) { return {_mm256_set1_epi32(offset), __m256i{}, __m256i{}}; }
  static ByteSum load(const void* from, int32_t offset = 0) {
    const __m256i sums = _mm256_loadu_si256(static_cast<const __m256i*>(from));
    return {_mm256_add_epi32(sums, _mm256_set1_epi32(offset)), __m256i{}, __m256i{}};
  }
  void store(void* to) const { _mm256_storeu_si256(static_cast<__m256i*>(to), total); }
  void add(Bytes weights, Bytes inputs) {
    if constexpr (Bits == 4) return add_to(low, weights, inputs);
    add_to(low, weights.low_halves(), inputs);
    add_to(high, weights.high_halves(), inputs);
  }
  void settle() {
    total = _mm256_add_epi32(total, _mm256_madd_epi16(low, _mm256_set1_epi16(1)));
    if constexpr (Bits == 8)
      total = _mm256_add_epi32(total, _mm256_madd_epi16(high, _mm256_set1_epi16(16)));
    low = high = _mm256_setzero_si256();
  }
  Vec floats() const { return {_mm256_cvtepi32_ps(total)}; }

  static void add_to(__m256i& sum, Bytes weights, Bytes inputs) {
    sum = _mm256_add_epi16(sum, _mm256_maddubs_epi16(weights.v, inputs.v));
    // Otherwise the compiler reorders these additions, and runs out of registers.
    asm("" : "+x"(sum));
  }
};
#endif

// Each lane's bfloat16, plus the lane's byte from `steps` if there are any.
Vec load_bfloat(const uint8_t* from, const uint8_t* steps = nullptr) {
  __m256i bits = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
  if (steps) {
    const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(steps));
    bits = _mm256_add_epi32(bits, _mm256_cvtepu8_epi32(bytes));
  }
  return {_mm256_castsi256_ps(_mm256_slli_epi32(bits, 16))};
}

}  // namespace
}  // namespace rushlight
