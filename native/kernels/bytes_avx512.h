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

// Unsigned weights times signed inputs. `settle` must follow every kGroupUnit inputs.
template <int Bits>
struct ByteSum {
  static constexpr int kTileRows = Bits == 4 ? 6 : 8, kTileVectors = 2;
  __m512i total;

  static ByteSum from(int32_t offset) { return {_mm512_set1_epi32(offset)}; }
  void add(Bytes weights, Bytes inputs) {
    // With the intrinsic, GCC 12 copies the sum to another register and back at every step.
    asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(weights.v), "v"(inputs.v));
  }
  void settle() {}
  Vec floats() const { return {_mm512_cvtepi32_ps(total)}; }
};

Vec load_bfloat(const uint8_t* from) {
  const __m256i narrow = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(narrow), 16))};
}

}  // namespace
}  // namespace rushlight
