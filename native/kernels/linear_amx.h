// The sums of linear_tiles.h with AMX, for many rows at once. Both are exact, and scale their
// groups in the same order, so they agree to the bit. Part of linear.cpp.
#pragma once

#include "kernels/linear_tiles.h"

namespace rushlight {
namespace {

// With fewer rows, the vector kernels keep up with the memory.
constexpr int kFewestMatrixRows = 11;

// Registers 0 to 3 hold sums, 4 and 5 inputs, and 6 and 7 weights, for `Depth` inputs at a time.
template <int Depth>
void shape_registers() {
  struct Shapes {
    uint8_t palette = 1, reserved[15] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, Depth, Depth, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, Depth / 4, Depth / 4};
  };
  alignas(64) static constexpr Shapes kShapes;
  // XNNPACK may have given the registers other shapes since the last time. Setting them is slow.
  alignas(64) uint8_t present[sizeof kShapes];
  asm volatile("sttilecfg %0" : "=m"(present));
  if (memcmp(present, &kShapes, sizeof present)) asm volatile("ldtilecfg %0" : : "m"(kShapes));
}

// GCC's intrinsics take no template's numbers, and do not tell the compiler which memory they use.
template <int To>
[[gnu::always_inline]] inline void load_matrix(const void* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "n"(To) : "memory");
}

template <int From>
[[gnu::always_inline]] inline void store_matrix(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "n"(From) : "memory");
}

template <int Sums>
[[gnu::always_inline]] inline void clear_matrix() {
  asm volatile("tilezero %%tmm%c0" : : "n"(Sums));
}

// A panel's 8-bit weights are unsigned, and 4-bit ones are given their sign as they are unpacked.
template <int Bits, int Sums, int Inputs, int Weights>
[[gnu::always_inline]] inline void add_product() {
  if constexpr (Bits == 8) {
    asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(Sums), "n"(Inputs), "n"(Weights));
  } else {
    asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(Sums), "n"(Inputs), "n"(Weights));
  }
}

// kMatrixRows rows from `row`, or twice as many if there are `Two`, times 8-bit weights.
template <bool Two>
void add_8_bit_rows(const Slice& slice, int row, Fetcher& shared) {
  const uint8_t* weights = slice.panel.weights;
  const int8_t* inputs = inputs_at(slice.rows, slice.first + row, 0);
  const int64_t to_next_strip = slice.rows.count * kStrip;
  Fetcher fetcher = shared;
  clear_matrix<0>();
  clear_matrix<1>();
  if constexpr (Two) {
    clear_matrix<2>();
    clear_matrix<3>();
  }
  for (int left = slice.shape.depth; left; left -= kStrip) {
    fetcher.next();
    load_matrix<4>(inputs, kStrip);
    load_matrix<6>(weights, kStepBytes);
    add_product<8, 0, 4, 6>();
    load_matrix<7>(weights + kVectorBytes, kStepBytes);
    add_product<8, 1, 4, 7>();
    if constexpr (Two) {
      load_matrix<5>(inputs + kMatrixRows * kStrip, kStrip);
      add_product<8, 2, 5, 6>();
      add_product<8, 3, 5, 7>();
    }
    inputs += to_next_strip;
    weights += kStrip * kPanel;
  }
  constexpr int kStride = sizeof *slice.totals;
  store_matrix<0>(slice.totals[row], kStride);
  store_matrix<1>(slice.totals[row] + kLanes, kStride);
  if constexpr (Two) {
    store_matrix<2>(slice.totals[row + kMatrixRows], kStride);
    store_matrix<3>(slice.totals[row + kMatrixRows] + kLanes, kStride);
  }
  shared = fetcher;
}

void add_up_8_bits(const Slice& slice) {
  shape_registers<kStrip>();
  const int passes = (slice.count + 2 * kMatrixRows - 1) / (2 * kMatrixRows);
  const int64_t bytes = slice.panel.size;
  // The first pass reads the whole panel, so with several it is the next one that is fetched.
  Fetcher fetcher(slice.panel.weights + (passes > 1 ? bytes : kFetchAhead), bytes,
                  passes * slice.shape.depth / kStrip);
  for (int row = 0; row < slice.count; row += 2 * kMatrixRows) {
    slice.count - row > kMatrixRows ? add_8_bit_rows<true>(slice, row, fetcher)
                                    : add_8_bit_rows<false>(slice, row, fetcher);
  }
}

constexpr int kBlockGroups = kBlockDepth / kGroupUnit, kColumns = kPanel / kLanes;

// A block of 4-bit weights as signed bytes.
struct Unpacked {
  alignas(64) int8_t weights[kColumns][kBlockGroups][kGroupUnit / 4][kVectorBytes];
};

void unpack(Block& block, Unpacked& to) {
  const auto with_sign = [](Bytes halves) {
    return _mm512_sub_epi8(halves.v, _mm512_set1_epi8(8));
  };
  const uint8_t* from = block.weights;
  for (int group = 0; group < (block.end - block.start) / kGroupUnit; ++group) {
    block.fetcher.next();
    UNROLLED for (int step = 0; step < 4; ++step) {
      UNROLLED for (int column = 0; column < kColumns; ++column, from += kVectorBytes) {
        const Bytes both = Bytes::load(from);
        _mm512_store_si512(to.weights[column][group][2 * step], with_sign(both.low_halves()));
        _mm512_store_si512(to.weights[column][group][2 * step + 1], with_sign(both.high_halves()));
      }
    }
  }
}

template <int Count, typename Step>
[[gnu::always_inline]] inline void each_number(Step step) {
  if constexpr (Count > 1) each_number<Count - 1>(step);
  step.template operator()<Count - 1>();
}

// kMatrixRows rows times a block. Each group's sums must leave the matrix registers to be scaled,
// which is slow. So each turn of the loop multiplies two groups, while it stores the sums of the
// group before and scales those of the one before that.
void add_4_bit_rows(const Slice& slice, Block& block, const Unpacked& unpacked, int row) {
  // The other totals stay in memory, for want of registers.
  constexpr int kHeld = 28;
  const auto place = [kept = slice.totals[row]](int index) {
    return kept + index % kMatrixRows * kPanel + index / kMatrixRows * kLanes;
  };
  Vec totals[kHeld];
  _Pragma("GCC unroll 32") for (int i = 0; i < kHeld; ++i) totals[i] = Vec::load(place(i));
  alignas(64) int32_t sums[4][kMatrixRows][kLanes];
  const int groups = (block.end - block.start) / kGroupUnit;
  const int8_t* inputs = inputs_at(slice.rows, slice.first + row, block.start);
  const int64_t to_next_strip = slice.rows.count * kStrip;
  Fetcher fetcher = block.fetcher;
  load_matrix<4>(inputs, kStrip);
  for (int first = 0; first <= groups; first += 2, inputs += to_next_strip) {
    each_number<4>([&]<int Sums>() __attribute__((always_inline)) {
      constexpr int kColumn = Sums % 2, kEarlier = (Sums + 2) % 4;
      const int group = first + Sums / 2;
      if (first < groups) {
        if (kColumn) fetcher.next();
        load_matrix<6 + kColumn>(unpacked.weights[kColumn][group], kVectorBytes);
        clear_matrix<Sums>();
        add_product<4, Sums, 4 + Sums / 2, 6 + kColumn>();
        if (Sums == 0) load_matrix<5>(inputs + kGroupUnit, kStrip);
        if (Sums == 2 && first + 2 < groups) load_matrix<4>(inputs + to_next_strip, kStrip);
      }
      if (group >= 1 && group <= groups) store_matrix<kEarlier>(sums[kEarlier], kVectorBytes);
      if (first == 0) return;
      const Vec scale = Vec::load(block.scales[group - 2] + kColumn * kLanes);
      UNROLLED for (int r = 0; r < kMatrixRows; ++r) {
        const Vec sum = ByteSum<4>::load(sums[Sums][r]).floats();
        const int i = kColumn * kMatrixRows + r;
        if (i < kHeld) {
          totals[i] = fma(sum, scale, totals[i]);
        } else {
          fma(sum, scale, Vec::load(place(i))).store(place(i));
        }
      }
    });
  }
  _Pragma("GCC unroll 32") for (int i = 0; i < kHeld; ++i) totals[i].store(place(i));
  block.fetcher = fetcher;
}

void add_up_4_bits(const Slice& slice) {
  shape_registers<kGroupUnit>();
  const int tiles = (slice.count + kMatrixRows - 1) / kMatrixRows;
  memset(slice.totals, 0, tiles * kMatrixRows * sizeof *slice.totals);
  Unpacked unpacked;
  for_each_block(slice, 1 + tiles, [&](Block& block) {
    unpack(block, unpacked);
    for (int row = 0; row < slice.count; row += kMatrixRows)
      add_4_bit_rows(slice, block, unpacked, row);
  });
}

// False if the slice is better left to the vector kernels.
bool add_up_with_amx(const Slice& slice) {
  const LinearShape& shape = slice.shape;
  if (slice.count < kFewestMatrixRows || shape.depth % kStrip) return false;
  if (shape.bits == 8) {
    add_up_8_bits(slice);
  } else if (shape.group == kGroupUnit) {
    add_up_4_bits(slice);
  }
  return shape.bits == 8 || shape.group == kGroupUnit;
}

}  // namespace
}  // namespace rushlight
