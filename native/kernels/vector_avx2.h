#pragma once

#include <immintrin.h>

#include "kernels/kernels.h"

namespace rushlight {
namespace {

struct Vec {
#ifdef __AVXVNNI__
  static constexpr const char* kName = "avx_vnni";
#else
  static constexpr const char* kName = "avx2";
#endif
  static constexpr int kLanes = 8;
  static constexpr int kAccumulators = 12;
  __m256 v;

  static Vec all(float x) { return {_mm256_set1_ps(x)}; }
  static Vec load(const float* from) { return {_mm256_loadu_ps(from)}; }
  static Vec load_half(const uint16_t* from) {
    return {_mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)))};
  }
  void store(float* to) const { _mm256_storeu_ps(to, v); }
  void store_half(uint16_t* to) const {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
  }

  template <int Distance>
  Vec swapped() const {
    if constexpr (Distance == 1) return {_mm256_permute_ps(v, 0xB1)};
    if constexpr (Distance == 2) return {_mm256_permute_ps(v, 0x4E)};
    return {_mm256_permute2f128_ps(v, v, 1)};
  }

  friend Vec operator+(Vec a, Vec b) { return {_mm256_add_ps(a.v, b.v)}; }
  friend Vec operator-(Vec a, Vec b) { return {_mm256_sub_ps(a.v, b.v)}; }
  friend Vec operator*(Vec a, Vec b) { return {_mm256_mul_ps(a.v, b.v)}; }
  friend Vec fma(Vec a, Vec b, Vec c) { return {_mm256_fmadd_ps(a.v, b.v, c.v)}; }
  friend Vec max(Vec a, Vec b) { return {_mm256_max_ps(a.v, b.v)}; }
  friend Vec min(Vec a, Vec b) { return {_mm256_min_ps(a.v, b.v)}; }
  friend Vec low_bits_as_exponent(Vec a) {
    return {_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.v), 23))};
  }
  friend Vec zero_where_below(Vec x, Vec limit, Vec result) {
    return {_mm256_andnot_ps(_mm256_cmp_ps(x.v, limit.v, _CMP_LT_OQ), result.v)};
  }
  float first() const { return _mm256_cvtss_f32(v); }
};

// Two int16 in each 32-bit lane.
struct Pairs {
  __m256i v;

  static Pairs all(Pair pair) { return {_mm256_set1_epi32(__builtin_bit_cast(int32_t, pair))}; }
  static Pairs load(const Pair* from) {
    return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))};
  }
  static void store_rounded(Vec values, Pair* to) {
    const __m256i wide = _mm256_cvtps_epi32(values.v);
    _mm_storeu_si128(
        reinterpret_cast<__m128i*>(to),
        _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1)));
  }
};

struct PairSum {
  static constexpr int kRegisters = 1;
  __m256i total;

  void add(Pairs a, Pairs b) {
#ifdef __AVXVNNI__
    // With the intrinsic, GCC 12 copies the sum to another register and back at every step.
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(total) : "x"(a.v), "x"(b.v));
#else
    total = _mm256_add_epi32(total, _mm256_madd_epi16(a.v, b.v));
    // Otherwise the compiler does all the multiplications first, and runs out of registers.
    asm("" : "+x"(total));
#endif
  }
  Vec floats() const { return {_mm256_cvtepi32_ps(total)}; }
};

}  // namespace
}  // namespace rushlight
