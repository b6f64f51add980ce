#include "vm/program.h"

#include <cstddef>
#include <fstream>
#include <functional>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/instruction_sets.h"
#include "vm/executable.h"
#include "vm/program_file.h"
#include "vm/session.h"
#include "vm/test_matchers.h"
#include "vm/test_program.h"

namespace limber::vm {
namespace {

class ProgramFileTest : public testing::Test {
 protected:
  std::string Write(const ProgramImage& image) {
    EXPECT_TRUE(WriteProgramFile(image, path).ok());
    return (std::stringstream() << std::ifstream(path).rdbuf()).str();
  }

  std::string Load(const std::string& bytes) {
    std::remove(path.c_str());
    std::ofstream(path) << bytes;
    return Message(Program::Load(path));
  }

  const std::string path = testing::TempDir() + "model.vmb";
};

TEST_F(ProgramFileTest, IsReproducibleAndRuns) {
  EXPECT_EQ(Write(Chain(3)->Image()), Write(Chain(3)->Image()));
  Session session(Program::Load(path).value());
  EXPECT_EQ(DescribeType(session.program().inputs()[0]), "float32[n]");
  EXPECT_THAT(Elements(session.Run({Floats({1}).view()}).value()[0]), ElementsAre(4));
}

TEST_F(ProgramFileTest, IsRefusedIfTruncatedOrChangedAtAnyByte) {
  const std::string good = Write(Chain(3)->Image());
  for (size_t offset = 0; offset < good.size(); ++offset) {
    ASSERT_THAT(Load(good.substr(0, offset)), HasSubstr("truncated")) << offset;
    std::string changed = good;
    changed[offset] = static_cast<char>(changed[offset] ^ (1 << offset % 8));
    ASSERT_NE(Load(changed), "ok") << offset;
  }
  EXPECT_THAT(Load(good + "x"), HasSubstr("damaged"));
  EXPECT_EQ(Load(good), "ok");
}

TEST_F(ProgramFileTest, SaysWhatElseItIs) {
  std::string newer = Write(Chain(1)->Image());
  ++newer[offsetof(FileHeader, version)];
  EXPECT_THAT(Load(newer),
              HasSubstr(absl::StrCat("format version ", kFormatVersion + 1, ", newer than")));
  EXPECT_EQ(Load("some text"), "'" + path + "': not a .vmb file; vmc compiles a model to one");
  EXPECT_THAT(Message(Program::Load(path + ".absent")), HasSubstr("No such file"));
  EXPECT_THAT(Message(Program::Load(testing::TempDir())), HasSubstr("not a regular file"));
}

TEST_F(ProgramFileTest, MapsAndChecksLargeWeightsAndSurvivesBeingReplaced) {
  std::vector<float> weights(3'000'001);
  for (size_t index = 0; index < weights.size(); ++index)
    weights[index] = static_cast<float>(index);
  TestProgram program;
  program.AddOutput(AnyFloats("y"));
  program.AddConstant(Floats({}));
  program.code.LoadConstant(v0, program.AddConstant(Floats(weights)));
  program.code.Return({v0});
  std::string bytes = Write(program.Image());
  Session session(Program::Load(path, {.map_file = true}).value());
  const std::byte* mapped = session.program().executable().constants[1].data;
  EXPECT_EQ(reinterpret_cast<uintptr_t>(mapped) % kHugePageBytes, 0);

  Write(Chain(1)->Image());
  EXPECT_TRUE(Elements(session.Run({}).value()[0]) == weights);
  ++bytes[10'000'000];
  EXPECT_THAT(Load(bytes), HasSubstr("bytes 9961472 to 10223615 do not match their checksum"));
}

TEST(LoadProgram, LeavesConstantsWhereTheyAre) {
  float weights[3] = {};
  TestProgram program;
  program.AddConstant(Tensor(DType::kFloat32, {2}, weights + 1, nullptr));
  program.code.Return({});
  EXPECT_EQ(static_cast<void*>(program.Load()->executable().constants[0].data), weights + 1);
}

TEST(LoadProgram, PicksTheBestCodeThatIsAllowed) {
  ProgramImage image = Chain(1)->Image();
  auto& images = image.contents.images;
  images.push_back(std::make_unique<format::CodeImageT>(*images[0]));
  images[1]->instruction_set = FindInstructionSet("avx512")->number;
  auto load = [&](const char* setting) {
    const ScopedVariable forced("LIMBER_INSTRUCTION_SET", setting);
    const auto program = LoadProgram(image);
    return program.ok() ? std::string((*program)->instruction_set()) : Message(program);
  };
  const bool has_avx512 = __builtin_cpu_supports("x86-64-v4");
  EXPECT_EQ(load(""), has_avx512 ? "avx512" : "avx2");
  EXPECT_EQ(load("avx2"), "avx2");
  EXPECT_THAT(load("avx512"), HasSubstr(has_avx512 ? "avx512" : "does not support"));
  EXPECT_THAT(
      load("avx_vnni"),
      HasSubstr(FindInstructionSet("avx_vnni")->is_supported() ? "avx2" : "does not support"));
  EXPECT_EQ(
      load("sse"),
      "LIMBER_INSTRUCTION_SET is 'sse', but must be avx512_vnni or avx512 or avx_vnni or avx2");
  images.erase(images.begin());
  EXPECT_THAT(load("avx2"), HasSubstr("no code for this processor: it was compiled for avx512"));
}

// The verdict on a program with one more instruction before its Return.
std::string VerifyCode(const std::function<void(TestProgram&, Assembler&)>& emit) {
  TestProgram program;
  emit(program, program.code);
  program.code.Return({});
  return Message(LoadProgram(program.Image()));
}

#define EXPECT_REFUSED(instruction, message)                                               \
  EXPECT_THAT(VerifyCode([](TestProgram& program, Assembler& code) { code.instruction; }), \
              HasSubstr(message))

TEST(Verifier, ChecksEveryKindOfOperand) {
  EXPECT_REFUSED(Free(Register<Value>{6}),
                 "invalid program: Free at 0: value register 6 is out of");
  EXPECT_REFUSED(CopySize(s0, Register<Size>{6}), "size register 6");
  EXPECT_REFUSED(Reshape(v0, v0, {s0, Register<Size>{9}}), "size register 9");
  EXPECT_REFUSED(Reshape(v0, v0, std::vector<In<Size>>(33)), "rank 33");
  EXPECT_REFUSED(Jump({1}), "not on an instruction");
  EXPECT_REFUSED(JumpIfZero(s0, {5}), "not on an instruction");
  EXPECT_REFUSED(NewSequence(v0, {14}), "element type 14");
  EXPECT_REFUSED(AllocateStorage(v0, s0, {1}), "device 1");
  EXPECT_REFUSED(CheckInput({0}), "input 0");
  EXPECT_REFUSED(AllocateOutput(v0, {0}, kFloats, {}, kNode, kHost), "output 0");
  EXPECT_REFUSED(LoadConstant(v0, {0}), "constant 0");
  EXPECT_REFUSED(CallShape({0}, {}, {}), "shape function 0");
  EXPECT_REFUSED(InvokeKernel({0}, {}, {}, s0, s0), "call site 0");
  EXPECT_REFUSED(MakeUnique(v0, {1}), "origin 1");
}

TEST(Verifier, ChecksCounts) {
  EXPECT_REFUSED(Return({v0}), "expected 0 outputs, got 1");
  EXPECT_REFUSED(CallShape(program.AddShapeFunction({}), {s0}, {}), "expected 0 arguments");
  EXPECT_REFUSED(CallShape(program.AddShapeFunction({}), {}, {s0}), "expected 0 results");
  EXPECT_REFUSED(InvokeKernel(program.AddKernel("k", AddOne, 2, 0), {v0}, {}, s0, s0),
                 "expected 2 buffers");
  EXPECT_REFUSED(InvokeKernel(program.AddKernel("k", AddOne, 0, 1), {}, {}, s0, s0),
                 "expected 1 sizes");
}

TEST(Verifier, ChecksTablesAndTheEndOfTheCode) {
  auto verify = [](const std::function<void(format::ProgramT&)>& damage) {
    const auto program = Chain(1);
    program->AddConstant(Floats({1}));
    program->AddShapeFunction(
        {.constants = {1},
         .operations = {{ShapeOpcode::kRequire, 0, 0, 0, program->AddMessage({"no"})}}});
    ProgramImage image = program->Image();
    damage(image.contents);
    return Message(LoadProgram(std::move(image)));
  };
  using Contents = format::ProgramT;
  EXPECT_EQ(verify([](Contents&) {}), "ok");
  EXPECT_THAT(verify([](Contents& c) { c.main = nullptr; }), HasSubstr("no code"));
  EXPECT_THAT(verify([](Contents& c) { c.main->code.pop_back(); }), HasSubstr("cut short"));
  EXPECT_THAT(verify([](Contents& c) { c.main->code[0] = 999; }), HasSubstr("unknown"));
  EXPECT_THAT(verify([](Contents& c) { c.main->code.resize(2); }), HasSubstr("past its end"));
  EXPECT_THAT(verify([](Contents& c) { c.main->value_registers = 0; }), HasSubstr("more inputs"));
  EXPECT_THAT(verify([](Contents& c) { c.inputs[0]->dtype = 0; }), HasSubstr("element type 0"));
  EXPECT_THAT(verify([](Contents& c) { c.constants[0]->shape = {2}; }),
              HasSubstr("8 bytes, got 4"));
  EXPECT_THAT(verify([](Contents& c) { c.images[0]->entries = {12}; }), HasSubstr("entry 12"));
  EXPECT_THAT(verify([](Contents& c) { c.call_sites[0]->faults = {1}; }), HasSubstr("message 1"));
  EXPECT_THAT(verify([](Contents& c) { c.messages[0]->pieces = {"a", "b"}; }),
              HasSubstr("expected 1 quoted values"));
  EXPECT_THAT(verify([](Contents& c) { c.shape_functions[0]->results[0] = 99; }),
              HasSubstr("never assigned"));
}

}  // namespace
}  // namespace limber::vm
