#include <bit>
#include <cmath>
#include <cstring>

#include "compiler/ir/builder.h"
#include "compiler/passes/editing.h"
#include "compiler/passes/passes.h"

namespace limber {
namespace {

// These give the bits of the same number in 16 bits, if there is one. They are asked about every
// weight, for which EncodeFloat is too slow.

std::optional<uint16_t> AsBFloat16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  if (bits % (1 << 16) != 0) return std::nullopt;
  return bits >> 16;
}

std::optional<uint16_t> AsFloat16(float x) {
  constexpr int kDroppedBits = 13;
  // With float16's bias, its subnormals are float32's too.
  const double rebiased = std::abs(double{x}) * 0x1p-112;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(rebiased));
  if (!(std::abs(x) <= 65504) || std::bit_cast<float>(bits) != rebiased ||
      bits % (1 << kDroppedBits) != 0)
    return std::nullopt;
  return bits >> kDroppedBits | std::signbit(x) << 15;
}

template <std::optional<uint16_t> (*kEncode)(float)>
Value Narrowed(Value constant, DType dtype) {
  const absl::Span<const std::byte> bytes = constant.bytes();
  const auto halves = std::make_shared<std::vector<uint16_t>>();
  halves->reserve(bytes.size() / sizeof(float));
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    float x;
    std::memcpy(&x, bytes.data() + offset, sizeof(x));
    const std::optional<uint16_t> half = kEncode(x);
    if (!half) return {};
    halves->push_back(*half);
  }
  return Value::Constant(dtype, constant.shape(),
                         {reinterpret_cast<const std::byte*>(halves->data()), bytes.size() / 2},
                         halves);
}

Value Narrowed(Value value) {
  if (!value.is_constant() || value.dtype() != DType::kFloat32 ||
      (value.count() < kSmallConstant).proved())
    return {};
  const Value narrow = Narrowed<AsBFloat16>(value, DType::kBFloat16);
  return narrow ? narrow : Narrowed<AsFloat16>(value, DType::kFloat16);
}

}  // namespace

void NarrowConstants(Graph& graph) {
  absl::flat_hash_map<Value, Value> narrowed;  // or absent
  for (Graph* version : Versions(graph)) {
    Block& body = version->body;
    Replacements widened;
    ForEachPosition(body, [&](Block&, NodePosition node) {
      for (Value used : OwnUses(*node)) {
        const auto [narrow, is_new] = narrowed.try_emplace(used);
        if (is_new) narrow->second = Narrowed(used);
        if (!narrow->second || widened.contains(used)) continue;
        DefineAs(body, body.nodes.begin(), widened[used] = Value(used.type()),
                 Widen(narrow->second[LoopIndex(used.shape())]), node->origins);
      }
      ReplaceUses(*node, widened);
    });
  }
}

}  // namespace limber
