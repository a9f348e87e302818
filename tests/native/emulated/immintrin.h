// Stands in for the compiler's header, with SIMDe's portable versions of the AVX-512 intrinsics.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

// Debian 12's SIMDe lacks this one.
#ifndef _mm512_cvtph_ps
inline simde__m512 _mm512_cvtph_ps(simde__m256i halves) {
  float floats[16];
  simde_mm256_storeu_ps(floats, simde_mm256_cvtph_ps(simde_mm256_extracti128_si256(halves, 0)));
  simde_mm256_storeu_ps(floats + 8, simde_mm256_cvtph_ps(simde_mm256_extracti128_si256(halves, 1)));
  return simde_mm512_loadu_ps(floats);
}
#endif
