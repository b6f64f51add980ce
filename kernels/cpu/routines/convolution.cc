#include "kernels/cpu/convolution.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/abi.h"
#include "kernels/cpu/routines/blocked_product.h"
#include "kernels/cpu/routines/winograd.h"

namespace limber::cpu {
namespace {

using Inner = LIMBER_TILE;

// The taps from the first to the last that can reach the input. On a tiny image most cannot.
Range UsefulTaps(const ConvolutionAxis& axis) {
  if (TakesBytes<Inner>) return {0, axis.kernel};  // The sums of the columns count them all.
  const auto first_from = [&](int64_t distance) {
    return std::min(CeilDiv(std::max<int64_t>(distance, 0), axis.dilation), axis.kernel);
  };
  const int64_t begin = first_from(axis.padding - (axis.output - 1) * axis.stride);
  return {begin, first_from(axis.padding + axis.input) - begin};
}

// An axis with only some of its taps.
struct Window {
  Window(const ConvolutionAxis& axis, Range taps)
      : input(axis.input),
        stride(axis.stride),
        dilation(axis.dilation),
        offset(taps.begin * axis.dilation - axis.padding),
        span((taps.size - 1) * axis.dilation + 1),
        taps(taps) {}

  int64_t Start(int64_t output) const { return output * stride + offset; }
  bool Inside(int64_t output) const { return Start(output) >= 0 && Start(output) + span <= input; }

  int64_t input;
  int64_t stride;
  int64_t dilation;
  int64_t offset;
  int64_t span;
  Range taps;
};

// Convolution as a product whose rows are the pixels' windows, and whose batches are the groups.
// A window is runs of adjacent elements, which are read where they lie. Only tiles that touch the
// padding are copied.
class WindowOperands {
 public:
  explicit WindowOperands(const ConvolutionArguments& a)
      : a_(a),
        channels_(a.in_channels / Inner::kDepthStep),
        pixel_stride_(a.groups * channels_),
        whole_rows_(a.groups == 1 && a.width.dilation == 1),
        height_(a.height, UsefulTaps(a.height)),
        width_(a.width, whole_rows_ ? UsefulTaps(a.width) : Range{0, a.width.kernel}),
        runs_in_row_(whole_rows_ ? 1 : std::max<int64_t>(a.width.kernel, 1)),
        run_length_(width_.taps.size / runs_in_row_ * channels_),
        parts_(Split::AtMost(run_length_, kBlockDepth)),
        runs_(Split::AtMost(height_.taps.size * runs_in_row_, RunsInBlock())) {}

  ProductShape shape() const {
    return {a_.groups, a_.batches * a_.height.output * a_.width.output, a_.out_channels,
            a_.height.kernel * a_.width.kernel * channels_};
  }

  int64_t depth_blocks() const { return runs_.pieces() * parts_.pieces(); }

  Range DepthBlock(int64_t index) const {
    const Block block = BlockAt(index);
    const int64_t tap =
        (height_.taps.begin + block.y) * a_.width.kernel + width_.taps.begin + block.x;
    return {tap * channels_ + block.part.begin, block.runs * block.part.size};
  }

  Tile Place(Tile tile) const {
    tile.column += tile.batch * a_.out_channels;
    tile.batch = 0;
    return tile;
  }

  void FindRows(const ProductUnit& unit, int64_t index, LeftBlock& left) const {
    const Block block = BlockAt(index);
    ForEachRun(block, [&](int64_t run, int64_t dy, int64_t dx) {
      left.run_offsets[run] = (dy * width_.input + dx) * pixel_stride_ + block.part.begin;
    });
    const int64_t line = unit.rows.begin / a_.width.output;
    const int64_t image = line / a_.height.output;
    Pixel pixel = {
        static_cast<const Word*>(a_.input) + image * ImageSize() + unit.batch * channels_,
        a_.zero_points.first + image * a_.zero_points.stride, line % a_.height.output,
        unit.rows.begin % a_.width.output};
    for (int64_t t = 0; t < unit.tiles.pieces(); ++t) {
      const Range rows = unit.tiles[t];
      LeftRows& tile = left.tiles[t];
      if constexpr (TakesBytes<Inner>) {
        Pixel each = pixel;
        for (int64_t r = 0; r < rows.size; ++r, Advance(each, 1))
          tile.zero_points[r] = *each.zero_point;
      }
      if (FindInPlace(pixel, rows.size, tile)) {
        tile.runs = block.runs;
        tile.run_length = block.part.size;
        tile.run_offsets = left.run_offsets;
        Advance(pixel, rows.size);
        continue;
      }
      Word* const copies = left.copies + rows.begin * LeftBlock::kCopyStride;
      for (int64_t r = 0; r < rows.size; ++r, Advance(pixel, 1)) {
        CopyWindow(pixel, block, copies + r * LeftBlock::kCopyStride);
      }
      SetStridedRows(copies, LeftBlock::kCopyStride, rows.size, block.runs * block.part.size, tile);
    }
  }

 private:
  // A block of the depth: the same part of `runs` runs, of which the first is at tap (y, x).
  struct Block {
    int64_t y;
    int64_t x;
    int64_t runs;
    Range part;
  };

  // A position in the output.
  struct Pixel {
    const Word* image;
    const uint8_t* zero_point;
    int64_t y;
    int64_t x;
  };

  // A block's weights must be adjacent, and dropped taps leave gaps between the rows.
  int64_t RunsInBlock() const {
    if (width_.taps.size < a_.width.kernel) return 1;
    return kBlockDepth / std::clamp<int64_t>(run_length_, 1, kBlockDepth);
  }

  Block BlockAt(int64_t index) const {
    const Range runs = runs_[index / parts_.pieces()];
    return {runs.begin / runs_in_row_, runs.begin % runs_in_row_, runs.size,
            parts_[index % parts_.pieces()]};
  }

  // Calls `visit` with each run's number and its distance from the window's corner.
  LIMBER_INLINE void ForEachRun(const Block& block, auto visit) const {
    for (int64_t run = 0, y = block.y, x = block.x; run < block.runs; ++run) {
      visit(run, y * height_.dilation, x * width_.dilation);
      if (++x == runs_in_row_) {
        x = 0;
        ++y;
      }
    }
  }

  int64_t ImageSize() const { return height_.input * width_.input * pixel_stride_; }

  LIMBER_INLINE void Advance(Pixel& pixel, int64_t count) const {
    for (pixel.x += count; pixel.x >= a_.width.output; pixel.x -= a_.width.output) {
      if (++pixel.y == a_.height.output) {
        pixel.y = 0;
        pixel.image += ImageSize();
        pixel.zero_point += a_.zero_points.stride;
      }
    }
  }

  LIMBER_INLINE const Word* Corner(const Pixel& pixel) const {
    return pixel.image +
           (height_.Start(pixel.y) * width_.input + width_.Start(pixel.x)) * pixel_stride_;
  }

  // Points the tile at the windows of `count` pixels, unless one of them touches the padding.
  LIMBER_INLINE bool FindInPlace(Pixel pixel, int64_t count, LeftRows& tile) const {
    tile.count = count;
    if (pixel.x + count <= a_.width.output) {
      const Word* const corner = Corner(pixel);
      const int64_t step = width_.stride * pixel_stride_;
      LIMBER_UNROLL for (int r = 0; r < kTileRows; ++r) tile.starts[r] = corner + r * step;
      return height_.Inside(pixel.y) && width_.Inside(pixel.x) &&
             width_.Inside(pixel.x + count - 1);
    }
    for (int64_t r = 0; r < count; ++r, Advance(pixel, 1)) {
      if (!height_.Inside(pixel.y) || !width_.Inside(pixel.x)) return false;
      tile.starts[r] = Corner(pixel);
    }
    return true;
  }

  // May write up to a vector past the window.
  void CopyWindow(const Pixel& pixel, const Block& block, Word* to) const {
    const Range part = block.part;
    const Vector padding = TakesBytes<Inner>
                               ? SplatBits(static_cast<int32_t>(*pixel.zero_point * 0x01010101U))
                               : Zeros();
    ForEachRun(block, [&](int64_t run, int64_t dy, int64_t dx) {
      const int64_t y = height_.Start(pixel.y) + dy;
      // Where the part starts in its row of the image, and which of its elements are in that row.
      const int64_t start = (width_.Start(pixel.x) + dx) * pixel_stride_ + part.begin;
      const int64_t row_size = width_.input * pixel_stride_;
      const int64_t begin = std::max<int64_t>(-start, 0);
      const int64_t end = y < 0 || y >= height_.input ? 0 : std::min(part.size, row_size - start);
      Word* const copy = to + run * part.size;
      if (end - begin < part.size) {
        for (int64_t i = 0; i < part.size; i += kLanes) Store(padding, copy + i);
      }
      if (begin < end)
        CopyFloats(pixel.image + y * row_size + start + begin, end - begin, copy + begin);
    });
  }

  const ConvolutionArguments& a_;
  int64_t channels_;  // of a group, in steps
  int64_t pixel_stride_;
  bool whole_rows_;  // whether a run is a row of the window, and not one tap
  Window height_;
  Window width_;
  int64_t runs_in_row_;
  int64_t run_length_;
  Split parts_;  // of a run
  Split runs_;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const ConvolutionArguments* arguments, const Range* band) {
  ConvolutionArguments a = *arguments;
  // An image that is one pixel wide is a line.
  if (a.width.input == 1 && a.width.output == 1 && a.width.kernel == 1 && a.width.padding == 0)
    std::swap(a.height, a.width);
  if (a.batches == 0 || a.height.output == 0 || a.width.output == 0 || a.out_channels == 0) return;
  using Transformed = Winograd<Inner::Right>;
  // Patches cannot be cut to a band.
  if (Inner::kDepthStep == 1 && band == nullptr && *a.allows_winograd && Transformed::Pays(a))
    return Transformed(launch, a).Run();
  const WindowOperands operands(a);
  const PackedProduct product = {a.out_channels, a.weights, a.epilogue, a.zero_points, a.balance};
  BlockedProduct<Inner, WindowOperands>::Run(launch, operands.shape(), operands, {&product, 1},
                                             band);
}

}  // namespace limber::cpu
