#include "vm/run_errors.h"

#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "vm/decoder.h"

namespace limber::vm {
namespace {

absl::Status MessageError(const Frame& frame, uint32_t id, absl::Span<const int64_t> values) {
  const format::MessageT& message = *frame.contents.messages[id];
  std::string text = absl::StrCat(frame[OriginId{message.origin}], ": ", message.pieces[0]);
  for (size_t piece = 1; piece < message.pieces.size(); ++piece) {
    absl::StrAppend(&text, values[piece - 1], message.pieces[piece]);
  }
  return absl::InvalidArgumentError(text);
}

std::string_view Sign(ShapeOpcode opcode) {
  switch (opcode) {
    case ShapeOpcode::kAdd: return "+";
    case ShapeOpcode::kSubtract: return "-";
    case ShapeOpcode::kMultiply: return "*";
    default: return "/";
  }
}

// Reads ahead through the life of a storage, and remembers the largest tensor carved from it.
struct LargestCarving {
  void operator()(auto, auto...) {}

  void operator()(op::AllocateStorage, Out<Value> result, In<Size>, DeviceId) {
    ended = result.word == storage.word;
  }

  void operator()(op::CarveTensor, Out<Value>, In<Value> source, In<Size>, ElementType type,
                  Sizes sizes, OriginId tensor_origin) {
    if (source.word != storage.word) return;
    std::vector<int64_t> tensor_shape;
    // No product of 32 int64s overflows a long double.
    long double tensor_bytes = ByteSize(static_cast<DType>(type.word));
    bool is_negative = false;
    for (const In<Size> size : sizes) {
      tensor_shape.push_back(frame.sizes[size.word]);
      tensor_bytes *= tensor_shape.back();
      is_negative |= tensor_shape.back() < 0;
    }
    if (is_negative) tensor_bytes = std::numeric_limits<long double>::infinity();
    if (tensor_bytes <= bytes) return;
    bytes = tensor_bytes;
    dtype = static_cast<DType>(type.word);
    shape = std::move(tensor_shape);
    origin = frame[tensor_origin];
  }

  const Frame& frame;
  Out<Value> storage;
  bool ended = false;
  long double bytes = -1;
  DType dtype = DType::kUInt8;
  std::vector<int64_t> shape;
  std::string_view origin;
};

}  // namespace

absl::Status RegisterError(const Frame& frame, Operand<Value> value, std::string_view expected) {
  return absl::InvalidArgumentError(absl::StrCat(
      "the instruction before ", frame.next - frame.contents.main->code.data(), ": expected ",
      expected, " in v", value.word, ", got ", Describe(frame.values[value.word])));
}

absl::Status ShapeFunctionError(const Frame& frame, const ShapeFunction& function,
                                const ShapeOperation& failed) {
  const std::vector<int64_t>& slots = frame.shape_slots;
  if (failed.opcode != ShapeOpcode::kRequire) {
    return absl::InvalidArgumentError(absl::StrCat(frame[OriginId{failed.blame}],
                                                   ": a size overflows int64: ", slots[failed.a],
                                                   " ", Sign(failed.opcode), " ", slots[failed.b]));
  }
  std::vector<int64_t> values;
  for (const uint32_t slot : function.quoted.subspan(failed.b, failed.c - failed.b)) {
    values.push_back(slots[slot]);
  }
  return MessageError(frame, failed.blame, values);
}

absl::Status KernelError(const Frame& frame, CallSiteId site, const abi::Fault& fault) {
  const std::vector<uint32_t>& messages = frame.contents.call_sites[site.word]->faults;
  if (fault.site < 1 || fault.site > std::ssize(messages)) {
    return absl::InternalError(absl::StrCat("kernel '", frame.executable.call_sites[site.word].name,
                                            "' reported the unknown fault ", fault.site));
  }
  return MessageError(frame, messages[fault.site - 1], fault.values);
}

absl::Status StorageError(const Frame& frame, const Allocator& allocator, Out<Value> storage,
                          int64_t bytes) {
  const absl::Span<const uint32_t> code = frame.contents.main->code;
  LargestCarving largest{frame, storage};
  for (const uint32_t* next = frame.next; next != code.end() && !largest.ended;) {
    Decode(next, [&](auto... instruction) { largest(instruction...); });
  }
  if (largest.bytes < 0) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate a storage: ", allocator.ExplainRefusal(bytes)));
  }
  return About(largest.origin, AllocationError(allocator, largest.dtype, largest.shape, bytes));
}

absl::Status CarveError(const Slot& tensor, int64_t offset, int64_t storage_bytes,
                        std::string_view origin) {
  LIMBER_RETURN_IF_ERROR(About(origin, TensorByteSize(tensor.dtype, tensor.shape.span()).status()));
  return absl::InternalError(
      absl::StrCat(origin, ": ", DescribeTensor(tensor.dtype, tensor.shape.span()),
                   " cannot lie at offset ", offset, " of a storage of ", storage_bytes, " bytes"));
}

absl::Status ReshapeError(const Slot& tensor, absl::Span<const int64_t> shape) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot reshape ", Describe(tensor), " to [", absl::StrJoin(shape, ", "), "]"));
}

}  // namespace limber::vm
