// Sums of products of bytes, with AVX-512's VNNI.
#pragma once

#include <string.h>

#include "kernels/vector_avx512.h"

namespace rushlight {
namespace {

// Four bytes in each lane.
struct Bytes {
  __m512i v;

  static Bytes load(const uint8_t* from) { return {_mm512_loadu_si512(from)}; }
  static Bytes in_every_lane(const int8_t* four) {
    int32_t word;
    memcpy(&word, four, sizeof word);
    return {_mm512_set1_epi32(word)};
  }
  Bytes low_halves() const { return {_mm512_and_si512(v, _mm512_set1_epi8(15))}; }
  Bytes high_halves() const { return Bytes{_mm512_srli_epi32(v, 4)}.low_halves(); }
};

// Unsigned weights times signed inputs. `settle` must follow every kGroupUnit inputs. A tile has
// at most kTileRows rows, and kInRegisters of these.
template <int Bits>
struct ByteSum {
  static constexpr int kTileRows = 12, kInRegisters = 24;
  __m512i total;

  static ByteSum from(int32_t offset) { return {_mm512_set1_epi32(offset)}; }
  static ByteSum load(const void* from, int32_t offset = 0) {
    return {_mm512_add_epi32(_mm512_loadu_si512(from), _mm512_set1_epi32(offset))};
  }
  void store(void* to) const { _mm512_storeu_si512(to, total); }
  void add(Bytes weights, Bytes inputs) {
    // With the intrinsic, GCC 12 copies the sum to another register and back at every step.
    asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(weights.v), "v"(inputs.v));
  }
  void settle() {}
  Vec floats() const { return {_mm512_cvtepi32_ps(total)}; }
};

// Each lane's bfloat16, plus the lane's byte from `steps` if there are any.
Vec load_bfloat(const uint8_t* from, const uint8_t* steps = nullptr) {
  __m512i bits = _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
  if (steps) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(steps));
    bits = _mm512_add_epi32(bits, _mm512_cvtepu8_epi32(bytes));
  }
  return {_mm512_castsi512_ps(_mm512_slli_epi32(bits, 16))};
}

}  // namespace
}  // namespace rushlight
