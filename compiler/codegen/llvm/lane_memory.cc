#include "compiler/codegen/llvm/lane_memory.h"

#include <algorithm>

namespace limber {
namespace {

LlvmValue FromStored(LlvmFunction& code, DType dtype, const LlvmValue& stored) {
  return dtype == DType::kBool ? code.Compare("icmp ne", stored, LlvmValue::Literal(stored.type, 0))
                               : stored;
}

LlvmValue MaskedLoad(LlvmFunction& code, std::string_view intrinsic, DType dtype,
                     const LlvmValue& address, const Lanes& lanes) {
  const LlvmType type = LlvmType::Stored(dtype, lanes.count);
  return FromStored(
      code, dtype,
      code.Compute(type, "call ", type, " @llvm.masked.", intrinsic, "(", address, ", i32 ",
                   ByteSize(dtype), ", ", lanes.active(), ", ", type, " zeroinitializer)"));
}

}  // namespace

LlvmValue LaneNumbers(int count, std::string_view element) {
  std::string text;
  for (int lane = 0; lane < count; ++lane)
    absl::StrAppend(&text, lane == 0 ? "<" : ", ", element, " ", lane);
  return {{element, count}, text + ">"};
}

LlvmValue LoadAdjacent(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                       const Lanes& lanes) {
  const LlvmType type = LlvmType::Stored(buffer.dtype, lanes.count);
  const LlvmValue address = code.Address(buffer.base, type, offset);
  if (lanes.mask) return MaskedLoad(code, "load", buffer.dtype, address, lanes);
  return FromStored(code, buffer.dtype,
                    code.Compute(type, "load ", type, ", ", address, ", align ",
                                 lanes.count == 0 ? ByteSize(buffer.dtype) : buffer.alignment,
                                 buffer.read_only ? ", !invariant.load !{}" : ""));
}

LlvmValue LoadStrided(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                      const LlvmValue& stride, const Lanes& lanes) {
  if (lanes.mask) {
    const LlvmValue steps =
        code.Binary("mul", code.Splat(stride, lanes.count), LaneNumbers(lanes.count));
    return LoadScattered(code, buffer, code.Binary("add", code.Splat(offset, lanes.count), steps),
                         lanes);
  }
  // Plain loads are as fast as a gather on the best processors, and far faster on the others.
  LlvmValue result{LlvmType::Of(buffer.dtype, lanes.count), "poison"};
  for (int lane = 0; lane < lanes.count; ++lane) {
    const LlvmValue at = code.Binary("add", offset, code.Binary("mul", stride, I64(lane)));
    result = code.Compute(result.type, "insertelement ", result, ", ",
                          LoadAdjacent(code, buffer, at, {}), ", i64 ", lane);
  }
  return result;
}

LlvmValue LoadShuffled(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                       int stride, const Lanes& lanes) {
  const int count = lanes.count;
  const auto [lowest, highest] = std::minmax({0, (count - 1) * stride});
  const Buffer unaligned = {buffer.base, buffer.dtype, buffer.read_only,
                            static_cast<int>(ByteSize(buffer.dtype))};
  LlvmValue result{LlvmType::Of(buffer.dtype, count), "poison"};
  for (int next = lowest; next <= highest; next += count) {
    const int start = std::min(next, highest + 1 - count);
    Lanes wanted = {count};
    if (lanes.mask) {
      wanted.mask = code.Shuffle(
          *lanes.mask, {lanes.mask->type, "zeroinitializer"}, count,
          [&](int lane) { return (start + lane) % stride == 0 ? (start + lane) / stride : count; });
    }
    const LlvmValue run =
        LoadAdjacent(code, unaligned, code.Binary("add", offset, I64(start)), wanted);
    result = code.Shuffle(result, run, count, [&](int lane) {
      const int place = lane * stride;
      return next <= place && place < next + count ? count + place - start : lane;
    });
  }
  return result;
}

LlvmValue LoadScattered(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offsets,
                        const Lanes& lanes) {
  const LlvmValue addresses = code.Address(buffer.base, LlvmType::Stored(buffer.dtype), offsets);
  return MaskedLoad(code, "gather", buffer.dtype, addresses, lanes);
}

void StoreAdjacent(LlvmFunction& code, const Buffer& buffer, const LlvmValue& offset,
                   const LlvmValue& value, const Lanes& lanes) {
  const LlvmType type = LlvmType::Stored(buffer.dtype, lanes.count);
  const LlvmValue stored = code.Convert("zext", code.Splat(value, lanes.count), type);
  const LlvmValue address = code.Address(buffer.base, type, offset);
  if (lanes.mask) {
    code.Do("call void @llvm.masked.store(", stored, ", ", address, ", i32 ",
            ByteSize(buffer.dtype), ", ", *lanes.mask, ")");
  } else {
    code.Do("store ", stored, ", ", address, ", align ", buffer.alignment);
  }
}

}  // namespace limber
