#include "vm/test_program.h"

namespace limber::vm {
namespace {

std::unique_ptr<format::PortT> ToTable(const Port& port) {
  auto table = std::make_unique<format::PortT>();
  table->name = port.name;
  table->dtype = static_cast<uint8_t>(port.dtype);
  table->is_sequence = port.is_sequence;
  table->is_optional = port.is_optional;
  table->has_rank = port.has_rank;
  for (const Port::Axis& axis : port.axes) {
    table->axes.push_back(std::make_unique<format::AxisT>(
        format::AxisT{.size = axis.size, .symbol = axis.symbol, .name = axis.name}));
  }
  return table;
}

template <typename Table>
uint32_t Append(std::vector<std::unique_ptr<Table>>& tables, Table table) {
  tables.push_back(std::make_unique<Table>(std::move(table)));
  return tables.size() - 1;
}

uint32_t AddSegment(ProgramImage& image, const Tensor& tensor) {
  const auto* data = static_cast<const std::byte*>(tensor.data());
  image.segments.push_back({absl::MakeSpan(data, tensor.byte_size()), tensor.owner()});
  return image.segments.size() - 1;
}

struct [[gnu::packed]] Trampoline {
  uint8_t move_to_rax[2] = {0x48, 0xb8};
  abi::Kernel target = nullptr;
  uint8_t jump_to_rax[2] = {0xff, 0xe0};
};

}  // namespace

TestProgram::TestProgram() { AddOrigin("node 'n' (Op)"); }

void TestProgram::AddInput(const Port& port) { image_.contents.inputs.push_back(ToTable(port)); }

void TestProgram::AddOutput(const Port& port) { image_.contents.outputs.push_back(ToTable(port)); }

OriginId TestProgram::AddOrigin(const std::string& text) {
  image_.contents.origins.push_back(text);
  return {static_cast<uint32_t>(image_.contents.origins.size() - 1)};
}

uint32_t TestProgram::AddMessage(const std::vector<std::string>& pieces) {
  return Append(image_.contents.messages, {.origin = kNode.word, .pieces = pieces});
}

ConstantId TestProgram::AddConstant(const Tensor& tensor) {
  return {
      Append(image_.contents.constants, {.dtype = static_cast<uint8_t>(tensor.dtype()),
                                         .shape = {tensor.shape().begin(), tensor.shape().end()},
                                         .segment = AddSegment(image_, tensor)})};
}

ShapeFunctionId TestProgram::AddShapeFunction(const ShapeFunction& function) {
  return {Append(image_.contents.shape_functions,
                 {.argument_count = function.argument_count,
                  .constants = {function.constants.begin(), function.constants.end()},
                  .operations = {reinterpret_cast<const uint32_t*>(function.operations.begin()),
                                 reinterpret_cast<const uint32_t*>(function.operations.end())},
                  .quoted = {function.quoted.begin(), function.quoted.end()},
                  .results = {function.results.begin(), function.results.end()}})};
}

CallSiteId TestProgram::AddKernel(const std::string& name, abi::Kernel function, uint32_t buffers,
                                  uint32_t sizes, const std::vector<uint32_t>& faults) {
  kernels_.push_back(function);
  const uint32_t kernel =
      Append(image_.contents.kernels, {.name = name, .buffer_count = buffers, .size_count = sizes});
  return {Append(image_.contents.call_sites,
                 {.kernel = kernel, .origins = {kNode.word}, .faults = faults})};
}

void TestProgram::SetSize(Out<Size> size, int64_t value) {
  code.CallShape(AddShapeFunction({.constants = {value}, .results = {0}}), {}, {size});
}

void TestProgram::Compute(Out<Size> result, ShapeOpcode opcode, In<Size> a, int64_t b) {
  code.CallShape(
      AddShapeFunction(
          {.argument_count = 1, .constants = {b}, .operations = {{opcode, 0, 1}}, .results = {2}}),
      {a}, {result});
}

ProgramImage TestProgram::Image() const {
  ProgramImage image = image_;
  image.contents.main = std::make_unique<format::FunctionT>(
      format::FunctionT{.value_registers = 6, .size_registers = 6, .code = code.words()});
  std::vector<Trampoline> trampolines;
  std::vector<uint64_t> entries;
  for (const abi::Kernel kernel : kernels_) {
    entries.push_back(trampolines.size() * sizeof(Trampoline));
    trampolines.push_back({.target = kernel});
  }
  const int64_t bytes = std::ssize(trampolines) * int64_t{sizeof(Trampoline)};
  const Tensor text = Tensor::CopyOf({DType::kUInt8, {bytes}, trampolines.data()}).value();
  Append(image.contents.images, {.segment = AddSegment(image, text), .entries = entries});
  return image;
}

std::shared_ptr<const Program> TestProgram::Load() const { return LoadProgram(Image()).value(); }

Port AnyFloats(const std::string& name) { return {.name = name, .has_rank = false}; }

Tensor Floats(const std::vector<float>& elements) {
  return Tensor::CopyOf({DType::kFloat32, {std::ssize(elements)}, elements.data()}).value();
}

void AddOne(const abi::Launch* launch) {
  const auto* x = static_cast<const float*>(launch->buffers[0]);
  auto* y = static_cast<float*>(launch->buffers[1]);
  for (int64_t index = 0; index < launch->sizes[0]; ++index) y[index] = x[index] + 1;
}

std::unique_ptr<TestProgram> Chain(int kernels) {
  auto program = std::make_unique<TestProgram>();
  program->AddInput({.name = "x", .axes = {{.symbol = 0, .name = "n"}}});
  program->AddOutput({.name = "y", .axes = {{.name = "n"}}});
  const CallSiteId add_one = program->AddKernel("add_one", AddOne, 2, 1);
  // Two halves of 4 n bytes: s1 and s2 are their offsets, and s3 is the total.
  const ShapeFunctionId plan =
      program->AddShapeFunction({.argument_count = 1,
                                 .constants = {0, 4},
                                 .operations = {{ShapeOpcode::kMultiplySaturating, 0, 2},
                                                {ShapeOpcode::kAddSaturating, 3, 3}},
                                 .results = {1, 3, 4}});
  Assembler& code = program->code;
  code.CheckInput({0});
  code.ReadExtent(s0, v0, {0});
  code.CallShape(plan, {s0}, {s1, s2, s3});
  code.AllocateStorage(v2, s3, kHost);
  for (int step = 0; step < kernels; ++step) {
    const Register<Value> from = step % 2 == 0 ? v0 : v1;
    const Register<Value> to = step % 2 == 0 ? v1 : v0;
    if (step + 1 < kernels) {
      code.CarveTensor(to, v2, step % 2 == 0 ? s1 : s2, kFloats, {s0}, kNode);
    } else {
      code.AllocateOutput(to, {0}, kFloats, {s0}, kNode, kHost);
    }
    code.InvokeKernel(add_one, {from, to}, {s0}, s0, s3);
    code.Free(from);
  }
  code.Return({kernels % 2 == 0 ? v0 : v1});
  return program;
}

}  // namespace limber::vm
