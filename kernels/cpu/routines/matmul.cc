#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/blocked_product.h"

namespace limber::cpu {
namespace {

using Inner = LIMBER_TILE;

class MatMulOperands {
 public:
  MatMulOperands(const abi::Launch* launch, const MatMulArguments& arguments)
      : launch_(launch), arguments_(arguments), depth_(Split::AtMost(shape().depth, kBlockDepth)) {}

  ProductShape shape() const {
    return {arguments_.batches, arguments_.rows, arguments_.product.columns,
            arguments_.depth / Inner::kDepthStep};
  }

  int64_t depth_blocks() const { return depth_.pieces(); }
  Range DepthBlock(int64_t block) const { return depth_[block]; }
  static Tile Place(const Tile& tile) { return tile; }

  void FindRows(const ProductUnit& unit, int64_t block, LeftBlock& left) const {
    const Range depth = depth_[block];
    int64_t stride = arguments_.a.row_stride / Inner::kDepthStep;
    const Word* first =
        arguments_.a.locate(launch_, unit.batch) + unit.rows.begin * stride + depth.begin;
    // Rows that are a multiple of 4 KB apart fall in the same few sets of the caches.
    const bool conflict =
        std::is_same_v<Inner::Rows, LeftRows> && stride % (4096 / sizeof(Word)) == 0;
    if (conflict && unit.rows.size > 2 * kTileRows && unit.panels.size > 2 * kStripPanels) {
      for (int64_t r = 0; r < unit.rows.size; ++r) {
        CopyFloats(first + r * stride, depth.size, left.copies + r * LeftBlock::kCopyStride);
      }
      first = left.copies;
      stride = LeftBlock::kCopyStride;
    }
    for (int64_t t = 0; t < unit.tiles.pieces(); ++t) {
      const Range rows = unit.tiles[t];
      SetStridedRows(first + rows.begin * stride, stride, rows.size, depth.size, left.tiles[t]);
      if constexpr (TakesBytes<Inner>) {
        const ZeroPoints& zeros = unit.zero_points;
        const int64_t row = unit.batch * arguments_.rows + unit.rows.begin + rows.begin;
        for (int64_t r = 0; r < rows.size; ++r)
          left.tiles[t].zero_points[r] = zeros.first[(row + r) * zeros.stride];
      }
    }
  }

 private:
  const abi::Launch* launch_;
  const MatMulArguments& arguments_;
  Split depth_;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const MatMulArguments* arguments, const Range* band) {
  const MatMulOperands operands(launch, *arguments);
  BlockedProduct<Inner, MatMulOperands>::Run(
      launch, operands.shape(), operands,
      {&arguments->product, static_cast<size_t>(arguments->products)}, band);
}

}  // namespace limber::cpu
