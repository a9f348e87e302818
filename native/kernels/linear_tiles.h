// A panel of quantized weights times rows, in tiles that fit the vector registers. Part of
// linear.cpp.
#pragma once

#include <string.h>

#include "kernels/linear.h"

#define UNROLLED _Pragma("GCC unroll 16")

namespace rushlight {
namespace {

constexpr int kLanes = Vec::kLanes;
constexpr int kVectorBytes = 4 * kLanes, kLine = 64;
constexpr int kSliceRows = 256;
// A panel is taken this many inputs at a time, so that every tile but the first finds the weights
// in the L1 cache.
constexpr int kBlockDepth = 256;
constexpr int kFetchAhead = 12 << 10;

constexpr int64_t at_most(int64_t value, int64_t most) { return value < most ? value : most; }

int8_t* inputs_at(const QuantizedRows& rows, int64_t row, uint32_t input) {
  return rows.bytes + (input / kStrip * rows.count + row) * kStrip + input % kStrip;
}

// Some of the rows, and their sums over a panel: floats for 4-bit weights, which have been scaled
// group by group, and int32 without the row's offset for 8-bit ones.
struct Slice {
  const LinearShape& shape;
  const QuantizedRows& rows;
  const Panel& panel;
  int64_t first;
  int count;
  float (*totals)[kPanel];
};

// Fetches weights ahead of their use, evenly over all the arithmetic. Then the memory and the
// multipliers work at the same time, and a call of a few rows costs little more than one of a
// single row. The CPU's own prefetching stops at every page, and rests while weights are reused.
class Fetcher {
 public:
  Fetcher() = default;
  // `next` will be called `steps` times while `bytes` of weights are used.
  Fetcher(const uint8_t* from, int64_t bytes, int64_t steps)
      : at_(from), stride_((bytes + steps - 1) / steps) {}

  [[gnu::always_inline]] void next() {
    const uint8_t* end = at_ + stride_;
    do {
      __builtin_prefetch(at_, 0, 2);
    } while ((at_ += kLine) < end);
    at_ = end;
  }

 private:
  const uint8_t* at_;
  int64_t stride_;
};

// The inputs from `start` to `end`, which are whole groups of 4-bit weights.
struct Block {
  const uint8_t* weights;
  int start, end;
  const int32_t* offsets;  // Of its first group.
  Fetcher fetcher;
  alignas(64) float scales[kBlockDepth / kGroupUnit][kPanel];  // Of 4-bit groups.
};

// Adds the products of kGroupUnit inputs of each row.
template <int Bits, int Rows, int Vectors>
[[gnu::always_inline]] inline void add_unit(ByteSum<Bits> (&sums)[Rows][Vectors],
                                            const uint8_t*& weights, const int8_t* inputs) {
  constexpr int kParts = 8 / Bits;
  UNROLLED for (int step = 0; step < Bits; ++step, weights += kStepBytes) {
    UNROLLED for (int part = 0; part < kParts; ++part, inputs += 4) {
      Bytes loaded[Vectors];
      UNROLLED for (int v = 0; v < Vectors; ++v) {
        const Bytes both = Bytes::load(weights + v * kVectorBytes);
        loaded[v] = Bits == 8 ? both : part ? both.high_halves() : both.low_halves();
      }
      UNROLLED for (int r = 0; r < Rows; ++r) {
        const Bytes four = Bytes::in_every_lane(inputs + r * kStrip);
        UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v].add(loaded[v], four);
      }
    }
  }
  UNROLLED for (int r = 0; r < Rows; ++r) {
    UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v].settle();
  }
}

// `Group` is the size of a 4-bit group where that is known here, and otherwise zero.
template <int Bits, int Group, int Rows, int Vectors>
[[gnu::noinline]] void add_tile(const Slice& slice, Block& block, int row, int column) {
  const QuantizedRows rows = slice.rows;
  const int64_t first = slice.first + row;
  const int end = block.end;
  const int group = Bits == 8 ? end - block.start : Group ? Group : slice.shape.group;
  const uint8_t* weights = block.weights + 4 * column;
  const int32_t* offsets = block.offsets + first;
  const float* scales = *block.scales + column;
  float* totals = slice.totals[row] + column;
  Fetcher fetcher = block.fetcher;
  for (int start = block.start; start < end; start += group, offsets += rows.count) {
    ByteSum<Bits> sums[Rows][Vectors];
    UNROLLED for (int r = 0; r < Rows; ++r) {
      UNROLLED for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = Bits == 4 ? ByteSum<Bits>::from(offsets[r])
                               : ByteSum<Bits>::load(totals + r * kPanel + v * kLanes);
      }
    }
    for (int done = 0; done < group; done += kGroupUnit) {
      fetcher.next();
      add_unit(sums, weights, inputs_at(rows, first, start + done));
    }
    UNROLLED for (int v = 0; v < Vectors; ++v) {
      if constexpr (Bits == 4) {
        const Vec scale = Vec::load(scales + v * kLanes);
        UNROLLED for (int r = 0; r < Rows; ++r) {
          float* total = totals + r * kPanel + v * kLanes;
          fma(sums[r][v].floats(), scale, Vec::load(total)).store(total);
        }
      } else {
        UNROLLED for (int r = 0; r < Rows; ++r) sums[r][v].store(totals + r * kPanel + v * kLanes);
      }
    }
    scales += kPanel;
  }
  block.fetcher = fetcher;
}

// The widest tile of `rows` rows.
template <int Bits>
constexpr int tile_vectors(int rows) {
  int vectors = kPanel / kLanes;
  while (rows * vectors > ByteSum<Bits>::kInRegisters) vectors /= 2;
  return vectors;
}

template <int Bits, int Group, int Rows = ByteSum<Bits>::kTileRows>
void add_rows(const Slice& slice, Block& block, int row, int count) {
  if constexpr (Rows > 1) {
    if (count < Rows) return add_rows<Bits, Group, Rows - 1>(slice, block, row, count);
  }
  constexpr int kVectors = tile_vectors<Bits>(Rows);
  for (int column = 0; column < kPanel; column += kVectors * kLanes)
    add_tile<Bits, Group, Rows, kVectors>(slice, block, row, column);
}

void read_scales(const Panel& panel, int first_group, int groups, float (*to)[kPanel]) {
  const uint8_t *least = panel.least_scales, *scales = panel.scales;
  for (int group = 0; group < groups; ++group) {
    UNROLLED for (int column = 0; column < kPanel; column += kLanes) {
      const int at = (first_group + group) * kPanel + column;
      (least ? load_bfloat(least + 2 * column, scales + at) : load_bfloat(scales + 2 * at))
          .store(to[group] + column);
    }
  }
}

// Calls `add(block)` for each block, which is to call its fetcher `passes` times for each unit.
template <typename Add>
[[gnu::always_inline]] inline void for_each_block(const Slice& slice, int passes, Add add) {
  const LinearShape shape = slice.shape;
  const Panel& panel = slice.panel;
  const int unit = shape.bits == 8 ? kGroupUnit : shape.group, units = shape.depth / unit;
  const int per_block = unit < kBlockDepth ? kBlockDepth / unit : 1;
  Block block;
  block.fetcher = {panel.weights + kFetchAhead, panel.size, passes * shape.depth / kGroupUnit};
  for (int first = 0; first < units; first += per_block) {
    const auto count = static_cast<int>(at_most(units - first, per_block));
    block.start = first * unit;
    block.end = block.start + count * unit;
    block.weights = panel.weights + block.start * kPanel * shape.bits / 8;
    block.offsets = slice.rows.offsets + (shape.bits == 4 ? first * slice.rows.count : 0);
    if (shape.bits == 4) read_scales(panel, first, count, block.scales);
    add(block);
  }
}

template <int Bits, int Group>
void add_up_in_tiles(const Slice& slice) {
  // Tiles of nearly equal height: a low one does not pay for unpacking its weights.
  constexpr int kTallest = ByteSum<Bits>::kTileRows;
  const int tiles = (slice.count + kTallest - 1) / kTallest;
  const int low = slice.count / tiles, taller = slice.count % tiles;
  const auto passes = [](int rows) { return kPanel / kLanes / tile_vectors<Bits>(rows); };
  const int all_passes = (tiles - taller) * passes(low) + (taller ? taller * passes(low + 1) : 0);
  memset(slice.totals, 0, slice.count * sizeof *slice.totals);
  for_each_block(slice, all_passes, [&](Block& block) {
    for (int tile = 0, row = 0; tile < tiles; ++tile) {
      const int height = low + (tile < taller);
      add_rows<Bits, Group>(slice, block, row, height);
      row += height;
    }
  });
}

}  // namespace
}  // namespace rushlight
