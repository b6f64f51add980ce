#include <cstdint>

#include "kernels/abi.h"
#include "kernels/cpu/routines.h"
#include "kernels/cpu/routines/blocked_product.h"

namespace limber::cpu {
namespace {

class MatMulOperands {
 public:
  MatMulOperands(const abi::Launch* launch, const MatMulArguments& arguments)
      : launch_(launch),
        arguments_(arguments),
        depth_(Split::AtMost(arguments.depth, kBlockDepth)) {}

  int64_t depth_blocks() const { return depth_.pieces(); }
  Range DepthBlock(int64_t block) const { return depth_[block]; }
  const float* Weights(int64_t batch) const { return arguments_.packed_b.locate(launch_, batch); }
  void Finish(const Tile& tile) const { arguments_.epilogue(launch_, &tile); }

  void FindRows(const ProductUnit& unit, int64_t block, LeftBlock& left) const {
    const Range depth = depth_[block];
    int64_t stride = arguments_.a.row_stride;
    const float* first =
        arguments_.a.locate(launch_, unit.batch) + unit.rows.begin * stride + depth.begin;
    // Rows that are a multiple of 4 KB apart fall in the same few sets of the caches.
    const bool conflict = stride % (4096 / sizeof(float)) == 0;
    if (conflict && unit.rows.size > 2 * kTileRows && unit.panels.size > 2 * kStripPanels) {
      for (int64_t r = 0; r < unit.rows.size; ++r) {
        CopyFloats(first + r * stride, depth.size, left.copies + r * LeftBlock::kCopyStride);
      }
      first = left.copies;
      stride = LeftBlock::kCopyStride;
    }
    for (int64_t t = 0; t < unit.tiles.pieces(); ++t) {
      const Range rows = unit.tiles[t];
      left.tiles[t] = StridedRows(first + rows.begin * stride, stride, rows.size, depth.size);
    }
  }

 private:
  const abi::Launch* launch_;
  const MatMulArguments& arguments_;
  Split depth_;
};

}  // namespace

LIMBER_ENTRY(const abi::Launch* launch, const MatMulArguments* arguments) {
  BlockedProduct<MatMulOperands>::Run(
      launch, {arguments->batches, arguments->rows, arguments->columns, arguments->depth},
      MatMulOperands(launch, *arguments));
}

}  // namespace limber::cpu
