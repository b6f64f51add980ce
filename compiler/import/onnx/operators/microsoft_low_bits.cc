#include <bit>

#include "compiler/import/onnx/node.h"
#include "compiler/ops/block_quantization.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"

namespace limber::onnx_import {
namespace {

constexpr int64_t kDefaultBits = 4;
constexpr int64_t kLeastBlockSize = 16;
// The accuracy_level that lets the activations be rounded to int8.
constexpr int64_t kAccuracyOfBytes = 4;

int64_t CheckedBlockSize(int64_t size) {
  Expect(size >= kLeastBlockSize && std::has_single_bit<uint64_t>(size),
         "expected a block_size that is a power of 2 and at least ", kLeastBlockSize, ", got ",
         size);
  return size;
}

// Packed integers without a zero point have it in the middle of their range.
Value MiddleLevel(Builder& op, DType dtype) {
  return Full(op, dtype, {}, 1 << (Info(dtype).bits - 1));
}

// One for each of `blocks`, packed as the weights are, with each row filling whole bytes.
Value UnpackZeroPoints(Builder& op, Value packed, const Shape& blocks, int64_t bits) {
  RequireShape(op, "packed zero_points", packed, blocks.With(-1, CeilDivide(blocks[-1] * bits, 8)));
  return Narrow(op, UnpackBits(op, packed, bits), -1, 0, blocks[-1]);
}

// Older files give MatMulNBits' scales and zero points as flat lists.
Value InRows(Builder& op, std::string_view name, Value parameter, Dim rows) {
  if (parameter.rank() != 1) return parameter;
  op.Require(Eq(parameter.dim(0) % rows, 0), "expected ", name, " for N = ", rows,
             " rows, got shape ", parameter.shape());
  return Reshape(op, parameter, {rows, parameter.dim(0) / rows});
}

// MatMulNBits' weights as real numbers, [N, K].
Value WeightsOf(Builder& op, OnnxNode& node) {
  Expect(!node.Flag("weight_prepacked"), "attribute 'weight_prepacked' is not supported");
  const int64_t rows = node.Get<int64_t>("N");
  const int64_t depth = node.Get<int64_t>("K");
  Expect(rows > 0 && depth > 0, "expected a positive N and K, got ", rows, " and ", depth);
  const Shape shape = {rows, depth};
  op.RequireValidShape(shape);
  const int64_t bits = node.Int("bits", kDefaultBits);
  Expect(bits == 2 || bits == 4 || bits == 8, "expected 'bits' of 2, 4 or 8, got ", bits);
  const int64_t block_size = CheckedBlockSize(node.Get<int64_t>("block_size"));
  const Shape blocks = {rows, CeilDivide(depth, block_size)};
  const Dim block_bytes = block_size / 8 * bits;
  RequireShape(
      op,
      absl::StrCat("B for K = ", depth, ", a block_size of ", block_size, " and ", bits, " bits,"),
      node.input(1), blocks.Then({block_bytes}));
  const Value bytes = Reshape(op, node.input(1), {rows, blocks[1] * block_bytes});
  Value levels = Narrow(op, UnpackBits(op, bytes, bits), 1, 0, depth);

  auto spread = [&](std::string_view name, Value parameter) {
    const Value groups = node.optional_input(4);
    if (!groups) return SpreadOverBlocks(op, name, parameter, shape, 1, block_size);
    RequireShape(op, name, parameter, blocks);
    // It may cover the last block's padding too.
    const bool is_padded = groups.count() == blocks[1] * block_size;
    RequireShape(op, "a g_idx", groups, {is_padded ? groups.count() : depth});
    return Gather(op, parameter, Narrow(op, groups, 0, 0, depth), 1);
  };
  ExpectSameType(node.input(0), node.input(2));
  Quantization quantization = {spread("scales", InRows(op, "scales", node.input(2), rows)),
                               MiddleLevel(op, levels.dtype())};
  if (const Value given = node.optional_input(3)) {
    const Value zero_points = InRows(op, "zero_points", given, rows);
    const bool is_real = IsFloat(given.dtype());
    if (is_real) levels = Convert(op, levels, given.dtype());
    quantization.zero_point = spread(
        "zero_points", is_real ? zero_points : UnpackZeroPoints(op, zero_points, blocks, bits));
  }
  return Dequantize(op, levels, quantization, node.input(0).dtype());
}

Outputs AdaptMatMulNBits(Builder& op, OnnxNode& node) {
  const Value a = node.input(0);
  ExpectFloat(a);
  const Value weights = WeightsOf(op, node);
  op.Require(Eq(a.dim(-1), weights.dim(1)), "expected A with K = ", weights.dim(1),
             " columns, got shape ", a.shape());
  const int64_t accuracy = node.Int("accuracy_level", 0);
  Expect(accuracy >= 0 && accuracy <= kAccuracyOfBytes,
         "expected an accuracy_level from 0 to 4, got ", accuracy);
  return MultiplyByRows(op, a, weights, node.optional_input(5), accuracy == kAccuracyOfBytes);
}

// Scales of float8 and float4 may be shared along the other axes, and a block_size of 0 means one
// block.
Value SpreadOverFloats(Builder& op, Value scales, const Shape& shape, int axis,
                       int64_t block_size) {
  Expect(scales.rank() == shape.rank(), "expected scales of rank ", shape.rank(), ", got ",
         scales.type());
  const Dim blocks = block_size == 0 ? 1 : CeilDivide(shape[axis], CheckedBlockSize(block_size));
  op.Require(Eq(scales.dim(axis), blocks), "expected scales for ", blocks,
             " blocks with a block_size of ", block_size, ", got shape ", scales.shape());
  return block_size == 0 ? scales : SpreadParameter(op, scales, shape, axis, block_size);
}

Outputs AdaptGatherBlockQuantized(Builder& op, OnnxNode& node) {
  const Value data = node.input(0);
  const Value scales = node.input(2);
  const Value zero_points = node.optional_input(3);
  const int axis = NormalizeAxis(node.Int("quantize_axis", 1), data.rank());
  const int64_t bits = node.Int("bits", kDefaultBits);
  const int64_t block_size = node.Int("block_size", 128);
  const bool is_packed = data.dtype() == DType::kUInt8;
  const Value table = is_packed ? UnpackBits(op, data, bits) : data;
  auto spread = [&](std::string_view name, Value parameter) {
    return SpreadOverBlocks(op, name, parameter, table.shape(), axis, CheckedBlockSize(block_size));
  };

  Quantization quantization;
  if (is_packed) {
    Expect(axis == data.rank() - 1, "expected the last axis as quantize_axis of uint8 data, got ",
           axis);
    quantization = {
        spread("scales", scales),
        zero_points ? spread("zero_points", UnpackZeroPoints(op, zero_points, scales.shape(), bits))
                    : MiddleLevel(op, table.dtype())};
  } else if (IsFloat(data.dtype()) && ByteSize(data.dtype()) == 1) {
    Expect(!zero_points, "expected no zero_points for data of ", data.dtype());
    quantization = {SpreadOverFloats(op, scales, data.shape(), axis, block_size)};
  } else {
    Expect(Info(data.dtype()).bits == 4, "expected data of uint8, float8 or 4 bits, got ",
           data.type());
    Expect(bits == 4, "expected 'bits' of 4 for data of ", data.dtype(), ", got ", bits);
    quantization = {spread("scales", scales), spread("zero_points", zero_points)};
  }
  return GatherDequantized(op, table, quantization, node.input(1), node.Int("gather_axis", 0));
}

constexpr OnnxOperator kOperators[] = {
    {"GatherBlockQuantized", 4, AdaptGatherBlockQuantized},
    {"MatMulNBits", 6, AdaptMatMulNBits},
};

const OnnxFamily kFamily("Weights in blocks", kOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
