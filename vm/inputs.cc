#include "vm/inputs.h"

#include <algorithm>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "vm/byte_size.h"
#include "vm/sequence.h"

namespace limber::vm {
namespace {

absl::Status BindTensor(TensorView tensor, Memories* memory, StringTable& strings, Slot& slot) {
  const int64_t bytes = ByteSizeOrNegative(tensor.dtype, tensor.shape);
  if (bytes < 0 || tensor.shape.size() > kMaxRank) [[unlikely]] {
    return absl::InvalidArgumentError(
        TensorByteSize(tensor.dtype, tensor.shape).status().message());
  }
  slot.Borrow(tensor, bytes);
  if (memory == nullptr) return absl::OkStatus();
  if (slot.data == nullptr) [[unlikely]] {
    return absl::InvalidArgumentError("expected elements, got a null pointer");
  }
  if (!memory->Has(tensor.device)) [[unlikely]] {
    return absl::InvalidArgumentError("it is on the GPU, but the model was compiled for the CPU");
  }
  if (tensor.dtype == DType::kString) [[unlikely]]
    return strings.Import(tensor.strings, slot);
  if (Memories::IsAligned(slot.device, slot.data, ByteSize(slot.dtype)) &&
      !memory->host().guards_pages()) [[likely]]
    return absl::OkStatus();
  return CopyElements(*memory, slot);
}

absl::Status BindValue(const Port& port, const ValueView& value, Memories* memory,
                       StringTable& strings, Slot& slot) {
  if (const auto* tensor = std::get_if<TensorView>(&value)) {
    return BindTensor(*tensor, memory, strings, slot);
  }
  if (const auto* sequence = std::get_if<SequenceView>(&value); sequence && memory) {
    MakeEmptySequence(slot, port.dtype);
    LIMBER_RETURN_IF_ERROR(ReserveUnique(*memory, slot, {.after = std::ssize(*sequence)}));
    for (const TensorView& tensor : *sequence) {
      Slot* element = std::construct_at(slot.elements().end());
      ++slot.block->elements;
      LIMBER_RETURN_IF_ERROR(BindTensor(tensor, memory, strings, *element));
    }
  }
  return absl::OkStatus();
}

bool Fits(const Port& port, TensorView tensor) {
  auto axis_fits = [](const Port::Axis& axis, int64_t size) {
    return axis.size < 0 || axis.size == size;
  };
  return tensor.dtype == port.dtype &&
         (!port.has_rank || std::ranges::equal(port.axes, tensor.shape, axis_fits));
}

}  // namespace

Inputs::Inputs(absl::Span<const Port> ports, absl::Span<const Port> states, StringTable& strings)
    : ports_(ports), states_(states), strings_(strings) {
  int symbols = 0;
  for (const absl::Span<const Port> list : {ports, states}) {
    for (const Port& port : list) {
      for (const Port::Axis& axis : port.axes) symbols = std::max(symbols, axis.symbol + 1);
    }
  }
  bindings_.resize(symbols);
}

bool Inputs::IsState(const Port& port) const {
  return std::ranges::any_of(states_, [&](const Port& state) { return &state == &port; });
}

std::string Inputs::Subject(const Port& port) const {
  return absl::StrCat(IsState(port) ? "state '" : "input '", port.name, "'");
}

absl::Status Inputs::Mismatch(const Port& port, const auto&... got) const {
  return absl::InvalidArgumentError(
      absl::StrCat(Subject(port), ": expected ", DescribeType(port), ", got ", got...));
}

absl::Status Inputs::Bind(absl::Span<const ValueView> values, Memories* memory,
                          absl::Span<Slot> registers) {
  if (values.size() > ports_.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected ", ports_.size(), " inputs, got ", values.size()));
  }
  values_ = values;
  std::ranges::fill(bindings_, Binding{});
  disagreement_.clear();
  for (size_t input = 0; input < values.size(); ++input) {
    const absl::Status status =
        BindValue(ports_[input], values[input], memory, strings_, registers[input]);
    if (!status.ok()) return About(Subject(ports_[input]), status);
  }
  return absl::OkStatus();
}

absl::Status Inputs::Check(uint32_t input) {
  const Port& port = ports_[input];
  if (input >= values_.size() || std::holds_alternative<std::monostate>(values_[input])) {
    if (port.is_optional) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(Subject(port), " is missing: expected ", DescribeType(port)));
  }
  if (const auto* tensor = std::get_if<TensorView>(&values_[input])) {
    if (port.is_sequence) return Mismatch(port, DescribeTensor(tensor->dtype, tensor->shape));
    return CheckTensor(port, *tensor, -1);
  }
  if (!port.is_sequence) return Mismatch(port, "a sequence");
  const SequenceView sequence = std::get<SequenceView>(values_[input]);
  for (int64_t element = 0; element < std::ssize(sequence); ++element) {
    LIMBER_RETURN_IF_ERROR(CheckTensor(port, sequence[element], element));
  }
  return absl::OkStatus();
}

absl::Status Inputs::CheckTensor(const Port& port, TensorView tensor, int64_t element) {
  auto got = [&] {
    return absl::StrCat(DescribeTensor(tensor.dtype, tensor.shape),
                        element < 0 ? "" : absl::StrCat(" at position ", element));
  };
  if (!Fits(port, tensor)) [[unlikely]]
    return Mismatch(port, got());
  for (uint32_t axis = 0; port.has_rank && axis < port.axes.size(); ++axis) {
    if (port.axes[axis].symbol < 0) continue;
    Binding& binding = bindings_[port.axes[axis].symbol];
    if (binding.size < 0) binding = {tensor.shape[axis], &port, axis};
    if (binding.size == tensor.shape[axis]) [[likely]]
      continue;
    if (port.axes[axis].may_differ && sizes_differ()) continue;
    std::string disagreement = absl::StrCat(
        "'", port.axes[axis].name, "' is ", tensor.shape[axis], " on axis ", axis, " of ",
        Subject(port), " but ", binding.size, " on axis ", binding.axis, " of ",
        Subject(*binding.port), IsState(port) ? "; reset or reorder the state first" : "");
    if (!port.axes[axis].may_differ) return Mismatch(port, got(), ": ", disagreement);
    disagreement_ = std::move(disagreement);
  }
  return absl::OkStatus();
}

}  // namespace limber::vm
