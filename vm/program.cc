#include "vm/program.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "vm/cuda/module.h"
#include "vm/executable.h"
#include "vm/program_file.h"
#include "vm/verifier.h"

namespace limber {
namespace vm {
namespace {

std::vector<Port::Axis> ToAxes(const std::vector<std::unique_ptr<format::AxisT>>& table) {
  std::vector<Port::Axis> axes;
  for (const auto& axis : table)
    axes.push_back({axis->size, axis->symbol, axis->name, axis->may_differ});
  return axes;
}

absl::StatusOr<Tensor> CopyKeys(const Executable& executable, const Slot& keys) {
  if (keys.dtype != DType::kString) return Tensor::CopyOf(keys.view());
  Strings elements;
  for (const uint32_t number : NumbersIn(keys))
    elements.push_back(executable.image.contents.strings[number]);
  return Tensor::OfStrings(keys.shape.span(), std::move(elements));
}

absl::Status AddPort(const Executable& executable, const format::PortT& table,
                     std::vector<Port>& ports) {
  Port& port = ports.emplace_back(Port{.name = table.name,
                                       .dtype = static_cast<DType>(table.dtype),
                                       .is_sequence = table.is_sequence,
                                       .is_optional = table.is_optional,
                                       .has_rank = table.has_rank,
                                       .axes = ToAxes(table.axes),
                                       .is_written = table.is_written});
  if (table.declared != nullptr) port.declared_axes = ToAxes(table.declared->axes);
  if (table.keys == -1) return absl::OkStatus();
  LIMBER_ASSIGN_OR_RETURN(port.keys, CopyKeys(executable, executable.constants[table.keys]));
  return absl::OkStatus();
}

absl::Status DescribeModel(Executable& executable) {
  const format::ProgramT& contents = executable.image.contents;
  for (const auto& port : contents.inputs)
    LIMBER_RETURN_IF_ERROR(AddPort(executable, *port, executable.inputs));
  for (const auto& port : contents.outputs)
    LIMBER_RETURN_IF_ERROR(AddPort(executable, *port, executable.outputs));
  for (const auto& state : contents.states)
    LIMBER_RETURN_IF_ERROR(AddPort(executable, *state->port, executable.states));
  if (const format::MetadataT* const table = contents.metadata.get()) {
    executable.metadata = {.producer_name = table->producer_name,
                           .domain = table->domain,
                           .description = table->description,
                           .graph_name = table->graph_name,
                           .graph_description = table->graph_description,
                           .version = table->version};
    for (const auto& property : table->properties)
      executable.metadata.properties[property->key] = property->value;
  }
  return absl::OkStatus();
}

absl::Status BindStrings(Executable& executable) {
  const format::ProgramT& contents = executable.image.contents;
  NumberedStrings& table = executable.strings;
  table.in_order.assign(contents.strings.begin(), contents.strings.end());
  table.numbers.reserve(table.in_order.size());
  for (uint32_t number = 0; number < table.in_order.size(); ++number)
    table.numbers.try_emplace(table.in_order[number], number);
  for (const auto& row : contents.string_operations) {
    LIMBER_ASSIGN_OR_RETURN(strings::Matcher matcher,
                            strings::Matcher::Compile(AsStringOperation(*row)));
    executable.matchers.push_back(std::move(matcher));
  }
  return absl::OkStatus();
}

absl::Status BindConstants(Executable& executable) {
  std::vector<Segment>& segments = executable.image.segments;
  const bool guarded = GuardPagesFromEnvironment() != GuardPages::kNone;
  for (const auto& constant : executable.image.contents.constants) {
    const absl::Span<const std::byte> bytes = segments[constant->segment].bytes;
    TensorView view{static_cast<DType>(constant->dtype), constant->shape, bytes.data()};
    if (guarded && !constant->on_gpu) {
      LIMBER_ASSIGN_OR_RETURN(const Tensor copy, Tensor::CopyOf(view));
      segments.push_back({.owner = copy.owner()});
      view.data = copy.data();
    }
    executable.constants.emplace_back().Borrow(view, std::ssize(bytes));
  }
  return absl::OkStatus();
}

absl::Status LoadOnGpu(Executable& executable) {
  const ProgramImage& image = executable.image;
  LIMBER_ASSIGN_OR_RETURN(executable.gpu_module, cuda::Module::Load(image));
  for (size_t index = 0; index < executable.constants.size(); ++index) {
    const format::ConstantT& constant = *image.contents.constants[index];
    if (!constant.on_gpu) continue;
    LIMBER_ASSIGN_OR_RETURN(SystemMemory copy,
                            cuda::Upload(image.segments[constant.segment].bytes));
    executable.constants[index].data = executable.gpu_constants.emplace_back(std::move(copy)).get();
    executable.constants[index].device = Device::kCuda;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Executable>> LoadOnCpu(ProgramImage image) {
  LIMBER_RETURN_IF_ERROR(About("invalid program", Verify(image)));
  auto executable = std::make_unique<Executable>(std::move(image));
  LIMBER_ASSIGN_OR_RETURN(executable->machine_code, LoadMachineCode(executable->image));
  const format::ProgramT& contents = executable->image.contents;
  LIMBER_RETURN_IF_ERROR(BindConstants(*executable));
  LIMBER_RETURN_IF_ERROR(About("invalid program", BindStrings(*executable)));
  LIMBER_RETURN_IF_ERROR(DescribeModel(*executable));

  for (const auto& function : contents.shape_functions) {
    executable->shape_functions.push_back(AsShapeFunction(*function));
  }
  for (const auto& site : contents.call_sites) {
    executable->call_sites.push_back(
        site->on_gpu ? Executable::CallSite{nullptr, Device::kCuda,
                                            contents.gpu->kernels[site->kernel]->name}
                     : Executable::CallSite{executable->machine_code.kernels[site->kernel],
                                            Device::kCpu, contents.kernels[site->kernel]->name});
    for (const uint32_t origin : site->origins) {
      executable->call_sites.back().origins.emplace_back(contents.origins[origin]);
    }
  }
  return executable;
}

absl::StatusOr<std::shared_ptr<const Program>> LoadProgram(ProgramImage image) {
  LIMBER_ASSIGN_OR_RETURN(std::unique_ptr<Executable> executable, LoadOnCpu(std::move(image)));
  if (executable->image.contents.gpu != nullptr) LIMBER_RETURN_IF_ERROR(LoadOnGpu(*executable));
  return std::make_shared<const Program>(std::move(executable));
}

}  // namespace vm

std::string DescribeType(const Port& port) {
  auto append_axis = [](std::string* text, const Port::Axis& axis) {
    if (axis.size >= 0) return absl::StrAppend(text, axis.size);
    absl::StrAppend(text, axis.name.empty() ? "?" : axis.name);
  };
  return absl::StrCat(port.is_optional ? "optional " : "", port.is_sequence ? "sequence of " : "",
                      Name(port.dtype), "[",
                      port.has_rank ? absl::StrJoin(port.axes, ", ", append_axis) : "...", "]");
}

absl::StatusOr<std::shared_ptr<const Program>> Program::Load(const std::string& path,
                                                             const LoadOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(vm::ProgramImage image, vm::ReadProgramFile(path, options));
  auto program = vm::LoadProgram(std::move(image));
  LIMBER_RETURN_IF_ERROR(vm::About(absl::StrCat("'", path, "'"), program.status()));
  return program;
}

Program::Program(std::unique_ptr<const vm::Executable> executable)
    : executable_(std::move(executable)) {}

Program::~Program() = default;

absl::Span<const Port> Program::inputs() const { return executable_->inputs; }

absl::Span<const Port> Program::outputs() const { return executable_->outputs; }

absl::Span<const Port> Program::states() const { return executable_->states; }

const Metadata& Program::metadata() const { return executable_->metadata; }

Device Program::device() const { return executable_->gpu_module ? Device::kCuda : Device::kCpu; }

std::string_view Program::instruction_set() const {
  return executable_->machine_code.instruction_set;
}

}  // namespace limber
