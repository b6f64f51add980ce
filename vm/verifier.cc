#include "vm/verifier.h"

#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/abi.h"
#include "kernels/cuda/abi.h"
#include "vm/context_state.h"
#include "vm/decoder.h"
#include "vm/slot.h"
#include "vm/tensor.h"

namespace limber::vm {
namespace {

using format::ProgramT;

constexpr size_t kOperationWords = sizeof(ShapeOperation) / sizeof(uint32_t);

absl::Status Expect(bool condition, std::string_view problem) {
  return condition ? absl::OkStatus() : absl::InvalidArgumentError(problem);
}

absl::Status ExpectBelow(std::string_view what, uint64_t number, uint64_t count) {
  if (number < count) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(what, " ", number, " is out of range: expected less than ", count));
}

absl::Status ExpectCount(std::string_view what, uint64_t count, uint64_t expected) {
  if (count == expected) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", expected, " ", what, ", got ", count));
}

absl::Status ExpectDType(uint32_t code) {
  if (DTypeFromCode(code)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("element type ", code, " is unknown"));
}

absl::Status ExpectRank(size_t rank) { return ExpectBelow("rank", rank, kMaxRank + 1); }

const auto& KernelsFor(const ProgramT& program, const format::CallSiteT& site) {
  return site.on_gpu ? program.gpu->kernels : program.kernels;
}

absl::Status ExpectDevice(const ProgramT& program, uint32_t device) {
  return ExpectBelow("device", device, program.gpu == nullptr ? 1 : std::size(kDevices));
}

// The tables.

absl::Status VerifyKeys(const ProgramT& program, const format::PortT& port) {
  LIMBER_RETURN_IF_ERROR(ExpectBelow("constant", port.keys, program.constants.size()));
  const format::ConstantT& keys = *program.constants[port.keys];
  const auto dtype = static_cast<DType>(keys.dtype);
  return Expect((dtype == DType::kString || dtype == DType::kInt64) && keys.shape.size() == 1 &&
                    !keys.on_gpu && !port.is_sequence && port.axes.size() == 2,
                "its keys do not suit it");
}

absl::Status VerifyEntry(const ProgramImage& image, const format::PortT& port) {
  LIMBER_RETURN_IF_ERROR(ExpectDType(port.dtype));
  LIMBER_RETURN_IF_ERROR(
      Expect(!port.is_written || static_cast<DType>(port.dtype) != DType::kString,
             "strings cannot be written to"));
  if (port.keys != -1) LIMBER_RETURN_IF_ERROR(VerifyKeys(image.contents, port));
  for (const auto& axis : port.axes) {
    LIMBER_RETURN_IF_ERROR(Expect(axis->size >= -1, "an axis has a negative size"));
    if (axis->symbol != -1) {
      LIMBER_RETURN_IF_ERROR(ExpectBelow("symbol", axis->symbol, kMaxRegisters));
    }
  }
  return ExpectRank(port.axes.size());
}

absl::Status VerifyEntry(const ProgramImage& image, const format::StateT& state) {
  const format::PortT* port = state.port.get();
  LIMBER_RETURN_IF_ERROR(
      Expect(port != nullptr && port->has_rank && !port->is_sequence && !port->is_optional,
             "it is not a tensor"));
  const int length_axis = state.length_axis == kContext ? -1 : state.length_axis;
  for (const int axis : {length_axis, state.batch_axis}) {
    if (axis != -1) LIMBER_RETURN_IF_ERROR(ExpectBelow("axis", axis, port->axes.size()));
  }
  if (state.initial != -1) {
    LIMBER_RETURN_IF_ERROR(ExpectBelow("constant", state.initial, image.contents.constants.size()));
  }
  return VerifyEntry(image, *port);
}

absl::Status VerifyEntry(const ProgramImage& image, const format::MessageT& message) {
  LIMBER_RETURN_IF_ERROR(Expect(!message.pieces.empty(), "it has no text"));
  return ExpectBelow("origin", message.origin, image.contents.origins.size());
}

absl::Status VerifyBlame(const ProgramT& program, const ShapeOperation& operation) {
  switch (operation.opcode) {
    using enum ShapeOpcode;
    case kRequire:
      LIMBER_RETURN_IF_ERROR(ExpectBelow("message", operation.blame, program.messages.size()));
      return ExpectCount("quoted values", operation.c - operation.b,
                         program.messages[operation.blame]->pieces.size() - 1);
    case kAdd:
    case kSubtract:
    case kMultiply:
    case kFloorDivide: return ExpectBelow("origin", operation.blame, program.origins.size());
    default: return absl::OkStatus();  // It cannot fail.
  }
}

absl::Status VerifyEntry(const ProgramImage& image, const format::ShapeFunctionT& table) {
  LIMBER_RETURN_IF_ERROR(ExpectBelow("argument count", table.argument_count, kMaxRegisters));
  LIMBER_RETURN_IF_ERROR(
      Expect(table.operations.size() % kOperationWords == 0, "its last operation is cut short"));
  const ShapeFunction function = AsShapeFunction(table);
  LIMBER_RETURN_IF_ERROR(limber::Verify(function));
  for (const ShapeOperation& operation : function.operations) {
    LIMBER_RETURN_IF_ERROR(VerifyBlame(image.contents, operation));
  }
  return absl::OkStatus();
}

absl::Status VerifyEntry(const ProgramImage& image, const format::ConstantT& constant) {
  LIMBER_RETURN_IF_ERROR(ExpectDType(constant.dtype));
  LIMBER_RETURN_IF_ERROR(ExpectDevice(image.contents, constant.on_gpu));
  LIMBER_RETURN_IF_ERROR(ExpectBelow("segment", constant.segment, image.segments.size()));
  const auto dtype = static_cast<DType>(constant.dtype);
  LIMBER_ASSIGN_OR_RETURN(const int64_t bytes, TensorByteSize(dtype, constant.shape));
  const absl::Span<const std::byte> segment = image.segments[constant.segment].bytes;
  LIMBER_RETURN_IF_ERROR(ExpectCount("bytes", segment.size(), bytes));
  LIMBER_RETURN_IF_ERROR(
      Expect(segment.empty() || reinterpret_cast<uintptr_t>(segment.data()) % ByteSize(dtype) == 0,
             "it is not aligned to its elements"));
  if (dtype != DType::kString) return absl::OkStatus();
  const auto* const numbers = reinterpret_cast<const uint32_t*>(segment.data());
  for (const uint32_t number : absl::MakeSpan(numbers, bytes / sizeof(uint32_t)))
    LIMBER_RETURN_IF_ERROR(ExpectBelow("string", number, image.contents.strings.size()));
  return absl::OkStatus();
}

absl::Status VerifyEntry(const ProgramImage& image, const format::CodeImageT& code) {
  LIMBER_RETURN_IF_ERROR(ExpectBelow("segment", code.segment, image.segments.size()));
  for (const uint64_t entry : code.entries) {
    LIMBER_RETURN_IF_ERROR(ExpectBelow("entry", entry, image.segments[code.segment].bytes.size()));
  }
  return ExpectCount("entries", code.entries.size(), image.contents.kernels.size());
}

absl::Status VerifyEntry(const ProgramImage&, const format::KernelT& kernel) {
  LIMBER_RETURN_IF_ERROR(ExpectBelow("buffer count", kernel.buffer_count, kMaxRegisters));
  auto expect_call = [&](bool buffers_fit, size_t bytes) {
    return Expect(buffers_fit && kernel.size_count * sizeof(int64_t) == bytes,
                  "its arguments do not suit its routine");
  };
  switch (kernel.routine) {
    case format::Routine::Generated:
      return ExpectBelow("size count", kernel.size_count, kMaxRegisters);
    case format::Routine::MatMul:
      return expect_call(kernel.buffer_count == 3 || kernel.buffer_count == 4,
                         sizeof(cuda::MatMulSizes));
    case format::Routine::Convolution:
      return expect_call(kernel.buffer_count == 3, sizeof(cuda::ConvolutionSizes));
  }
  return absl::InvalidArgumentError("its routine is unknown");
}

absl::Status VerifyEntry(const ProgramImage& image, const format::CallSiteT& site) {
  const ProgramT& program = image.contents;
  for (const uint32_t origin : site.origins) {
    LIMBER_RETURN_IF_ERROR(ExpectBelow("origin", origin, program.origins.size()));
  }
  for (const uint32_t message : site.faults) {
    LIMBER_RETURN_IF_ERROR(ExpectBelow("message", message, program.messages.size()));
    LIMBER_RETURN_IF_ERROR(Expect(program.messages[message]->pieces.size() <= abi::kFaultValues + 1,
                                  "a message quotes more values than a fault holds"));
  }
  LIMBER_RETURN_IF_ERROR(ExpectDevice(program, site.on_gpu));
  return ExpectBelow("kernel", site.kernel, KernelsFor(program, site).size());
}

absl::Status VerifyTable(const ProgramImage& image, std::string_view name, const auto& table) {
  for (size_t index = 0; index < table.size(); ++index) {
    const absl::Status status = VerifyEntry(image, *table[index]);
    if (!status.ok()) return About(absl::StrCat(name, " ", index), status);
  }
  return absl::OkStatus();
}

absl::Status VerifyGpuCode(const ProgramImage& image, const format::GpuCodeT& code) {
  LIMBER_RETURN_IF_ERROR(ExpectBelow("segment", code.segment, image.segments.size()));
  const absl::Span<const std::byte> text = image.segments[code.segment].bytes;
  LIMBER_RETURN_IF_ERROR(
      Expect(!text.empty() && text.back() == std::byte{0}, "the PTX has no end"));
  for (const auto& kernel : code.kernels) {
    LIMBER_RETURN_IF_ERROR(Expect(kernel->size_count > 0, "a GPU kernel has no count of blocks"));
  }
  return VerifyTable(image, "GPU kernel", code.kernels);
}

// The bytecode. Rules attach to operand types, so a new instruction is checked from its first day.
class CodeVerifier {
 public:
  explicit CodeVerifier(const ProgramT& program) : program_(program), main_(*program.main) {}

  absl::Status Verify() {
    const absl::Span<const uint32_t> code = main_.code;
    starts_.assign(code.size(), false);
    for (size_t offset = 0; offset < code.size();) {
      const std::optional<size_t> length = InstructionLength(code.subspan(offset));
      if (!length) {
        return absl::InvalidArgumentError(
            absl::StrCat("the instruction at ", offset, " is unknown or cut short"));
      }
      starts_[offset] = true;
      offset += *length;
    }

    bool falls_through = true;
    for (const uint32_t* next = code.begin(); next != code.end();) {
      const ptrdiff_t offset = next - code.begin();
      LIMBER_RETURN_IF_ERROR(Decode(next, [&]<typename Op>(Op op, auto... operands) {
        falls_through = !std::is_same_v<Op, op::Return> && !std::is_same_v<Op, op::Jump>;
        absl::Status status;
        (status.Update(Check(operands)), ...);
        if (status.ok()) status = CheckTogether(op, operands...);
        return status.ok() ? status : About(absl::StrCat(Op::kName, " at ", offset), status);
      }));
    }
    return Expect(!falls_through, "the code can run past its end");
  }

 private:
  absl::Status Check(Operand<Value> value) const {
    return ExpectBelow("value register", value.word, main_.value_registers);
  }
  absl::Status Check(Operand<Size> size) const {
    return ExpectBelow("size register", size.word, main_.size_registers);
  }
  absl::Status Check(Label label) const {
    return Expect(label.word < starts_.size() && starts_[label.word],
                  "the label is not on an instruction");
  }
  static absl::Status Check(Number) { return absl::OkStatus(); }
  static absl::Status Check(ElementType type) { return ExpectDType(type.word); }
  absl::Status Check(DeviceId id) const { return ExpectDevice(program_, id.word); }
  absl::Status Check(InputId id) const {
    return ExpectBelow("input", id.word, program_.inputs.size());
  }
  absl::Status Check(OutputId id) const {
    return ExpectBelow("output", id.word, program_.outputs.size());
  }
  absl::Status Check(StateId id) const {
    return ExpectBelow("state", id.word, program_.states.size());
  }
  absl::Status Check(ConstantId id) const {
    return ExpectBelow("constant", id.word, program_.constants.size());
  }
  absl::Status Check(ShapeFunctionId id) const {
    return ExpectBelow("shape function", id.word, program_.shape_functions.size());
  }
  absl::Status Check(CallSiteId id) const {
    return ExpectBelow("call site", id.word, program_.call_sites.size());
  }
  absl::Status Check(StringOperationId id) const {
    return ExpectBelow("string operation", id.word, program_.string_operations.size());
  }
  absl::Status Check(OriginId id) const {
    return ExpectBelow("origin", id.word, program_.origins.size());
  }
  template <typename Element>
  absl::Status Check(List<Element> list) const {
    for (const Element element : list) LIMBER_RETURN_IF_ERROR(Check(element));
    return absl::OkStatus();
  }

  // In an instruction without a rule of its own, a list of sizes is a shape.
  absl::Status CheckTogether(auto, auto... operands) const {
    absl::Status status;
    (status.Update(CheckIfShape(operands)), ...);
    return status;
  }
  static absl::Status CheckIfShape(auto) { return absl::OkStatus(); }
  static absl::Status CheckIfShape(Sizes shape) { return ExpectRank(shape.size()); }

  absl::Status CheckTogether(op::CallShape, ShapeFunctionId id, Sizes arguments,
                             List<Out<Size>> results) const {
    const format::ShapeFunctionT& function = *program_.shape_functions[id.word];
    LIMBER_RETURN_IF_ERROR(ExpectCount("arguments", arguments.size(), function.argument_count));
    return ExpectCount("results", results.size(), function.results.size());
  }
  absl::Status CheckTogether(op::InvokeKernel, CallSiteId id, Values buffers, Sizes sizes, In<Size>,
                             In<Size>) const {
    const format::CallSiteT& site = *program_.call_sites[id.word];
    const format::KernelT& kernel = *KernelsFor(program_, site)[site.kernel];
    LIMBER_RETURN_IF_ERROR(ExpectCount("buffers", buffers.size(), kernel.buffer_count));
    return ExpectCount("sizes", sizes.size(), kernel.size_count);
  }
  absl::Status CheckTogether(op::CallStrings, List<Out<Value>> results, StringOperationId id,
                             Values operands, ElementType, OriginId) const {
    const strings::Operation operation = AsStringOperation(*program_.string_operations[id.word]);
    LIMBER_RETURN_IF_ERROR(
        ExpectCount("operands", operands.size(), operation.kind == strings::Kind::kJoin ? 2 : 1));
    return ExpectCount("results", results.size(), operation.cuts() ? 2 : 1);
  }
  absl::Status CheckTogether(op::Return, Values results) const {
    const size_t written =
        std::ranges::count_if(program_.inputs, [](const auto& port) { return port->is_written; });
    return ExpectCount("outputs", results.size(),
                       program_.outputs.size() + written + program_.states.size());
  }
  absl::Status CheckTogether(op::PredictShapes, Sizes sizes) const {
    size_t axes = 0;
    for (const auto& output : program_.outputs) axes += output->axes.size();
    return ExpectCount("sizes", sizes.size(), axes);
  }

  const ProgramT& program_;
  const format::FunctionT& main_;
  std::vector<bool> starts_;
};

}  // namespace

ShapeFunction AsShapeFunction(const format::ShapeFunctionT& table) {
  return {.argument_count = table.argument_count,
          .constants = table.constants,
          .operations = {reinterpret_cast<const ShapeOperation*>(table.operations.data()),
                         table.operations.size() / kOperationWords},
          .quoted = table.quoted,
          .results = table.results};
}

strings::Operation AsStringOperation(const format::StringOperationT& table) {
  return {static_cast<strings::Kind>(table.kind), table.patterns, table.limit};
}

absl::Status Verify(const ProgramImage& image) {
  const ProgramT& program = image.contents;
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "input", program.inputs));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "output", program.outputs));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "state", program.states));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "message", program.messages));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "shape function", program.shape_functions));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "constant", program.constants));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "kernel", program.kernels));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "code image", program.images));
  if (program.gpu != nullptr) LIMBER_RETURN_IF_ERROR(VerifyGpuCode(image, *program.gpu));
  LIMBER_RETURN_IF_ERROR(VerifyTable(image, "call site", program.call_sites));
  LIMBER_RETURN_IF_ERROR(Expect(program.main != nullptr, "it has no code"));
  for (const uint32_t count : {program.main->value_registers, program.main->size_registers}) {
    LIMBER_RETURN_IF_ERROR(ExpectBelow("register count", count, kMaxRegisters + 1));
  }
  LIMBER_RETURN_IF_ERROR(Expect(program.inputs.size() <= program.main->value_registers,
                                "it has more inputs than value registers"));
  return CodeVerifier(program).Verify();
}

}  // namespace limber::vm
