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

Port ToPort(const format::PortT& table) {
  Port port = {.name = table.name,
               .dtype = static_cast<DType>(table.dtype),
               .is_sequence = table.is_sequence,
               .is_optional = table.is_optional,
               .has_rank = table.has_rank,
               .is_written = table.is_written};
  for (const auto& axis : table.axes)
    port.axes.push_back({axis->size, axis->symbol, axis->name, axis->may_differ});
  return port;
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

  for (const auto& port : contents.inputs) executable->inputs.push_back(ToPort(*port));
  for (const auto& port : contents.outputs) executable->outputs.push_back(ToPort(*port));
  for (const auto& state : contents.states) executable->states.push_back(ToPort(*state->port));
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

Device Program::device() const { return executable_->gpu_module ? Device::kCuda : Device::kCpu; }

std::string_view Program::instruction_set() const {
  return executable_->machine_code.instruction_set;
}

}  // namespace limber
