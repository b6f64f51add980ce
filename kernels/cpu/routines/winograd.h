#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/routines/grid.h"
#include "kernels/cpu/routines/winograd_patches.h"
#include "kernels/cpu/tiles/floats.h"

namespace limber::cpu {

// A 3 x 3 convolution as 36 products of [patches, in_channels] and [in_channels, out_channels],
// where a patch is 4 x 4 outputs: a quarter of the direct method's arithmetic.
//
// The weights are transformed as they are used. Stored ones would be four times the size, and take
// about as long to come from memory. This way the method is also chosen when the image's size is
// known, and the plain sum is at hand for the patches that it would spoil.
template <typename Weight>
class Winograd {
 public:
  static bool Pays(const ConvolutionArguments& a) {
    if (!winograd::Patches::Fit(a)) return false;
    if (a.in_channels < kLanes || a.in_channels > kMostChannels) return false;
    const auto in = static_cast<double>(a.in_channels);
    const auto out = static_cast<double>(RoundUp(a.out_channels, kPanelWidth));
    const auto pixels = static_cast<double>(a.batches * a.height.output * a.width.output);
    // Its shallow products run a little further from the peak.
    return 1.15 * Products(a) <
           static_cast<double>(a.height.kernel * a.width.kernel) * pixels * in * out;
  }

  Winograd(const abi::Launch* launch, const ConvolutionArguments& a)
      : launch_(launch),
        a_(a),
        patches_(a),
        output_pitch_(patches_.is_line ? winograd::Patches::kFold : kFinishedPatches * kSide),
        depth_step_(std::min(kDepthStep, RoundUp(a.in_channels, kPanelWidth))) {}

  void Run() const {
    const int64_t threads = ThreadsFor(launch_, Products(a_) / kProductsPerCycle);
    const int64_t most =
        std::min(kMostPatches, kInputCapacity / RoundUp(a_.in_channels, depth_step_));
    const Grid grid = ChooseGrid({1, patches_.count(), a_.out_channels, a_.in_channels}, threads,
                                 most, 4 * kDataCost, 2 * kFilterCost);
    ForEachUnit<Scratch>(launch_, threads, grid.units(), [&](int64_t unit, Scratch& scratch) {
      RunUnit(grid.rows[unit / grid.panels.pieces()], grid.panels[unit % grid.panels.pieces()],
              scratch);
    });
  }

 private:
  using Corner = winograd::Corner;

  static constexpr int64_t kWeightBytes = sizeof(Weight);
  static constexpr int64_t kSide = winograd::kOutputs;
  static constexpr int64_t kPoints = winograd::kPoints;
  static constexpr int64_t kPositions = kPoints * kPoints;  // x * kPoints + y

  static constexpr int64_t kMostPatches = 72;
  static constexpr int64_t kDepthStep = 64;
  static constexpr int64_t kInputCapacity = 20480;  // patches times channels
  static constexpr int64_t kMostChannels = 2048;
  static constexpr int64_t kFinishedPatches = 4;

  // What transforming a value costs, in multiply-adds.
  static constexpr int64_t kFilterCost = 4;
  static constexpr int64_t kDataCost = 8;

  // The extra lines in each stride spread the positions over the cache's sets.
  static constexpr int64_t kFilterPanelStride = (kDepthStep + 7) * kPanelWidth;
  static constexpr int64_t kFilterStride = kStripPanels * kFilterPanelStride;
  static int64_t SumStride(Range patches) { return patches.size * kStripWidth + kPanelWidth; }
  int64_t InputStride(Range patches) const { return patches.size * depth_step_ + kPanelWidth; }

  struct alignas(abi::kAlignment) Scratch {
    float zeros[kMostChannels];
    // A strip's weights for a step of the depth, transformed along x, and one x of those along y.
    float filter_rows[3][kPoints][kFilterStride];
    float filter_column[kPoints - 2][kFilterStride];
    float outputs[kSide * kFinishedPatches * kSide * kStripWidth];
    // [position][patch][kStripWidth]
    float sums[kPositions * (kMostPatches * kStripWidth + kPanelWidth)];
    // [step of the depth][position][patch][depth_step_]
    float inputs[kPositions * (kInputCapacity + kMostChannels / kDepthStep * kPanelWidth)];
  };

  // All the work, counted in multiply-adds.
  static double Products(const ConvolutionArguments& a) {
    const int64_t patches = winograd::Patches(a).count();
    const int64_t in = a.in_channels;
    const int64_t out = RoundUp(a.out_channels, kPanelWidth);
    const int64_t rows = patches + kFilterCost * CeilDiv(patches, kMostPatches);
    return kPositions *
           (static_cast<double>(rows) * static_cast<double>(in * out) +
            static_cast<double>(patches) * static_cast<double>(kDataCost * (in + out)));
  }

  int64_t TapStride() const { return a_.in_channels * kPanelWidth; }

  const Weight* WeightsAt(int64_t panel, int64_t channel) const {
    return static_cast<const Weight*>(a_.weights) + panel * patches_.taps() * TapStride() +
           channel * kPanelWidth;
  }

  void RunUnit(Range patches, Range panels, Scratch& scratch) const {
    FillFloats(0, a_.in_channels, scratch.zeros);
    for (int64_t p = 0; p < patches.size; ++p) {
      TransformPatch(patches_.CornerOf(patches.begin + p), InputStride(patches), scratch.zeros,
                     scratch.inputs + p * depth_step_);
    }
    for (int64_t panel = panels.begin; panel < panels.end(); panel += kStripPanels) {
      const Range strip = {panel, std::min(kStripPanels, panels.end() - panel)};
      for (int64_t channel = 0; channel < a_.in_channels; channel += depth_step_) {
        const Weight* next = WeightsAt(panel, channel + depth_step_);
        if (channel + depth_step_ >= a_.in_channels) {
          next = WeightsAt(strip.end() < panels.end() ? strip.end() : panels.begin, 0);
        }
        MultiplyStep(patches, strip, {channel, std::min(depth_step_, a_.in_channels - channel)},
                     next, scratch);
      }
      FinishStrip(patches, strip, scratch);
    }
  }

  void TransformPatch(const Corner& corner, int64_t stride, const float* zeros, float* to) const {
    const float* pixels[kPoints][kPoints];
    for (int y = 0; y < kPoints; ++y) {
      for (int x = 0; x < kPoints; ++x) {
        pixels[y][x] = patches_.InputOr(zeros, corner, y, x);
      }
    }
    const int64_t channels = a_.in_channels;
    for (int64_t step = 0; step < channels; step += depth_step_, to += kPositions * stride) {
      for (int64_t c = step; c < std::min(step + depth_step_, channels); c += kLanes) {
        Vector half[kPoints][kPoints];
#pragma clang loop unroll(disable)
        for (int y = 0; y < kPoints; ++y) {
          Vector row[kPoints];
          Vector points[kPoints];
          LIMBER_UNROLL for (int x = 0; x < kPoints; ++x) {
            row[x] = LoadFirst(pixels[y][x] + c, channels - c);
          }
          winograd::TransformInput(row, points);
          LIMBER_UNROLL for (int x = 0; x < kPoints; ++x) half[x][y] = points[x];
        }
        float* position = to + (c - step);
#pragma clang loop unroll(disable)
        for (const auto& column : half) {
          Vector points[kPoints];
          winograd::TransformInput(column, points);
          LIMBER_UNROLL for (const Vector& point : points) {
            Store(point, position);
            position += stride;
          }
        }
      }
    }
  }

  // Transforms three matrices of weights, of which those from `taps` on are 0, into those of points
  // kFirst to kLast.
  template <int kFirst, int kLast>
  LIMBER_INLINE static void TransformFilters(const auto* from, int64_t stride, int64_t depth,
                                             float* to, int64_t taps = 3) {
    for (int64_t i = 0; i < depth * kPanelWidth; i += kLanes) {
      Vector points[kPoints];
      const auto tap = [&](int t) { return t < taps ? Load(from + t * stride + i) : Zeros(); };
      winograd::TransformFilter({tap(0), tap(1), tap(2)}, points);
      LIMBER_UNROLL for (int p = kFirst; p <= kLast; ++p)
          Store(points[p], to + (p - kFirst) * kFilterStride + i);
    }
  }

  // Adds the products over some channels to the sums, while the `next` weights come from memory.
  void MultiplyStep(Range patches, Range strip, Range channels, const Weight* next,
                    Scratch& scratch) const {
    for (int64_t p = 0; p < strip.size; ++p) {
      for (int64_t y = 0; y < 3; ++y) {
        TransformFilters<0, kPoints - 1>(
            WeightsAt(strip.begin + p, channels.begin) + 3 * y * TapStride(), TapStride(),
            channels.size, scratch.filter_rows[y][0] + p * kFilterPanelStride,
            patches_.taps() - 3 * y);
      }
    }
    const Split tiles = Split::AtMost(patches.size, kTileRows);
    const float* const inputs =
        scratch.inputs + channels.begin / depth_step_ * kPositions * InputStride(patches);
    // Four positions share the prefetching of each tap.
    const int64_t pace = CeilDiv(kStepBytes<Weight>, 4 * tiles.pieces());
    const int64_t share = pace * channels.size / kWeightBytes;
    for (int64_t x = 0; x < kPoints; ++x) {
      for (int64_t p = 0; p < strip.size; ++p) {
        TransformFilters<1, kPoints - 2>(scratch.filter_rows[0][x] + p * kFilterPanelStride,
                                         kPoints * kFilterStride, channels.size,
                                         scratch.filter_column[0] + p * kFilterPanelStride);
      }
      for (int64_t y = 0; y < kPoints; ++y) {
        // The transform leaves the first and the last tap as they are.
        const float* const filters = y == 0             ? scratch.filter_rows[0][x]
                                     : y == kPoints - 1 ? scratch.filter_rows[2][x]
                                                        : scratch.filter_column[y - 1];
        const int64_t position = x * kPoints + y;
        const Weight* const ahead =
            next + position / 4 * TapStride() + position % 4 * tiles.pieces() * share;
        for (int64_t t = 0; t < tiles.pieces(); ++t) {
          const Range rows = tiles[t];
          Multiply<FloatTile<float>>(
              StridedRows(inputs + position * InputStride(patches) + rows.begin * depth_step_,
                          depth_step_, rows.size, channels.size),
              {filters, kFilterPanelStride, strip.size},
              Upcoming{ahead + t * share, patches_.taps() * TapStride() * kWeightBytes, pace},
              {scratch.sums + position * SumStride(patches) + rows.begin * kStripWidth, kStripWidth,
               channels.begin > 0});
        }
      }
    }
  }

  // Hands the strip to the epilogue, a few adjacent patches at a time.
  void FinishStrip(Range patches, Range strip, Scratch& scratch) const {
    const int64_t column = strip.begin * kPanelWidth;
    const int64_t columns = std::min(strip.size * kPanelWidth, a_.out_channels - column);
    for (int64_t first = 0; first < patches.size;) {
      const Corner corner = patches_.CornerOf(patches.begin + first);
      const int64_t side = patches_.across.side();
      const int64_t count = std::min(
          {kFinishedPatches, patches.size - first, patches_.Adjacent(patches.begin + first)});
      for (int64_t p = 0; p < count; ++p) {
        const Corner patch = {corner.batch, corner.y, corner.x + p * side};
        for (int64_t panel = 0; panel < columns; panel += kPanelWidth) {
          const float* const sums = scratch.sums + (first + p) * kStripWidth + panel;
          float* const to = OutputAt(scratch.outputs, 0, p * side) + panel;
          for (int64_t c = 0; c < kPanelWidth; c += kLanes)
            TransformSums(sums + c, SumStride(patches), to + c);
          if (IsEven(patch, to)) continue;
          for (int64_t c = 0; c < kPanelWidth; c += kLanes)
            SumDirectly(patch, column + panel + c, scratch.zeros, to + c);
        }
      }
      Finish(corner, count, {column, columns}, scratch);
      first += count;
    }
  }

  // The epilogue takes adjacent pixels, so those of a dilated patch go one by one.
  void Finish(const Corner& corner, int64_t patches, Range columns, Scratch& scratch) const {
    const int64_t pixels = patches_.across.Outputs(corner.x, patches);
    const int64_t spacing = patches_.across.dilation();
    const int64_t run = spacing == 1 ? pixels : 1;
    for (int64_t y = 0; y < patches_.down.Outputs(corner.y); ++y) {
      const int64_t line =
          corner.batch * a_.height.output + corner.y + y * patches_.down.dilation();
      for (int64_t x = 0; x < pixels; x += run) {
        const Tile tile = {OutputAt(scratch.outputs, y, x),
                           kStripWidth,
                           0,
                           line * a_.width.output + corner.x + x * spacing,
                           run,
                           columns.begin,
                           columns.size};
        a_.epilogue(launch_, &tile);
      }
    }
  }

  float* OutputAt(float* patch, int64_t y, int64_t x) const {
    return patch + (y * output_pitch_ + x) * kStripWidth;
  }

  LIMBER_INLINE void TransformSums(const float* from, int64_t stride, float* to) const {
    Vector half[kSide][kPoints];
    LIMBER_UNROLL for (int x = 0; x < kPoints; ++x) {
      Vector column[kPoints];
      Vector outputs[kSide];
      LIMBER_UNROLL for (int y = 0; y < kPoints; ++y) column[y] =
          Load(from + (x * kPoints + y) * stride);
      winograd::TransformOutput(column, outputs);
      LIMBER_UNROLL for (int y = 0; y < kSide; ++y) half[y][x] = outputs[y];
    }
    LIMBER_UNROLL for (int y = 0; y < kSide; ++y) {
      Vector outputs[kSide];
      winograd::TransformOutput(half[y], outputs);
      LIMBER_UNROLL for (int x = 0; x < kSide; ++x) Store(outputs[x], OutputAt(to, y, x));
    }
  }

  // The transforms spread an infinity, or the rounding error of a huge pixel, over the whole patch.
  // The windows of four of its outputs cover it, so such a pixel makes one of those stand out.
  LIMBER_INLINE bool IsEven(const Corner& corner, float* patch) const {
    constexpr float kMostContrast = 1 << 14;  // between sums of squares
    const int64_t last_y = patches_.down.Outputs(corner.y) - 1;
    const int64_t last_x = patches_.across.Outputs(corner.x) - 1;
    float least = __builtin_inff();
    float total = 0;
    LIMBER_UNROLL for (int64_t probe = 0; probe < 4; ++probe) {
      const float* const output = patches_.is_line
                                      ? OutputAt(patch, 0, std::min(probe * kSide, last_x))
                                      : OutputAt(patch, probe / 2 * last_y, probe % 2 * last_x);
      Vector squares = Zeros();
      LIMBER_UNROLL for (int64_t c = 0; c < kPanelWidth; c += kLanes) {
        squares = MulAdd(Load(output + c), Load(output + c), squares);
      }
      const float energy = SumOfLanes(squares);
      least = std::min(least, energy);
      total += energy;
    }
    return total < __builtin_inff() && total <= least * kMostContrast;
  }

  __attribute__((noinline)) void SumDirectly(const Corner& corner, int64_t column,
                                             const float* zeros, float* patch) const {
    const Weight* weights = WeightsAt(column / kPanelWidth, 0) + column % kPanelWidth;
    for (int64_t y = 0; y < kSide; ++y) {
      Vector sums[kSide];
      LIMBER_UNROLL for (Vector& sum : sums) sum = Zeros();
      for (int64_t tap = 0; tap < patches_.taps(); ++tap) {
        const float* pixels[kSide];
        LIMBER_UNROLL for (int x = 0; x < kSide; ++x) {
          pixels[x] = patches_.InputOr(zeros, corner, y + tap / 3, x + tap % 3);
        }
        for (int64_t c = 0; c < a_.in_channels; ++c) {
          const Vector weight = Load(weights + tap * TapStride() + c * kPanelWidth);
          LIMBER_UNROLL for (int x = 0; x < kSide; ++x) sums[x] =
              MulAdd(pixels[x][c], weight, sums[x]);
        }
      }
      LIMBER_UNROLL for (int x = 0; x < kSide; ++x) { Store(sums[x], OutputAt(patch, y, x)); }
    }
  }

  const abi::Launch* launch_;
  const ConvolutionArguments& a_;
  winograd::Patches patches_;
  int64_t output_pitch_;  // between the rows of a patch's outputs in the scratch
  int64_t depth_step_;
};

}  // namespace limber::cpu
