#include <xmmintrin.h>

#include <limits>
#include <thread>

#include "gtest/gtest.h"
#include "vm/inspect.h"
#include "vm/session.h"
#include "vm/test_matchers.h"
#include "vm/test_program.h"

namespace limber::vm {
namespace {

using enum ShapeOpcode;

class InterpreterTest : public testing::Test {
 protected:
  absl::StatusOr<std::vector<OwnedValue>> Run(absl::Span<const ValueView> inputs = {},
                                              const RunOptions& options = {}) {
    return Session(program.Load()).Run(inputs, options);
  }

  void Load(Out<Value> value, const std::vector<float>& elements) {
    code.LoadConstant(value, program.AddConstant(Floats(elements)));
  }

  void Append(Register<Value> sequence, Register<Value> tensor) {
    code.SequenceLength(s5, sequence);
    code.SequenceInsert(sequence, tensor, s5, kNode);
  }

  void Repeat(int64_t trips, auto body) {
    program.SetSize(s0, trips);
    const Label top = code.here();
    code.JumpIfZero(s0, {});
    const Label exit = code.here();
    body();
    program.Compute(s0, kSubtract, s0, 1);
    code.Jump(top);
    code.LandHere(exit);
  }

  TestProgram program;
  Assembler& code = program.code;
};

TEST(Interpreter, RunsOneProgramAtEveryShape) {
  Session session(Chain(3)->Load());
  EXPECT_THAT(Elements(session.Run({Floats({1, 2}).view()}).value()[0]), ElementsAre(4, 5));
  EXPECT_THAT(Elements(session.Run({Floats({7}).view()}).value()[0]), ElementsAre(10));
  EXPECT_EQ(TypeOf(session.Run({TensorView{DType::kFloat32, {0}, nullptr}}).value()[0]),
            "float32[0]");
}

TEST(Interpreter, ReportsEachKernelToTheObserver) {
  Session session(Chain(3)->Load());
  std::vector<KernelEvent> events;
  auto observer = [&](const KernelEvent& event) {
    events.push_back(event);
    EXPECT_THAT(Elements(session.Run({Floats({5}).view()}).value()[0]), ElementsAre(8));
  };
  ASSERT_TRUE(session.Run({Floats({1, 2}).view()}, {.observer = observer}).ok());
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[0].name, "add_one");
  EXPECT_THAT(events[0].origins, ElementsAre("node 'n' (Op)"));
  EXPECT_EQ(events[0].flops, 2);
  EXPECT_EQ(events[0].bytes, 16);
  EXPECT_LE(events[0].start + events[0].duration, events[1].start);
}

TEST(Interpreter, IsDisassembled) {
  EXPECT_EQ(Inspect(*Chain(2)->Load()), R"(inputs:
  x: float32[n]
outputs:
  y: float32[n]
contents:
  constants: 0 (0 bytes)
  kernels: 1 (avx2)
shape function shape0(%0):
  %3 = MultiplySaturating %0, 4
  %4 = AddSaturating %3, %3
  Return [0, %3, %4]
bytecode:
      0  CheckInput 'x'
      2  ReadExtent s0, v0, 0
      6  CallShape shape0, [s0], [s1, s2, s3]
     14  AllocateStorage v2, s3, cpu
     18  CarveTensor v1, v2, s1, float32, [s0]  ; node 'n' (Op)
     26  InvokeKernel add_one, [v0, v1], [s0], s0, s3  ; node 'n' (Op)
     35  Free v0
     37  AllocateOutput v0, 'y', float32, [s0], cpu  ; node 'n' (Op)
     45  InvokeKernel add_one, [v1, v0], [s0], s0, s3  ; node 'n' (Op)
     54  Free v1
     56  Return [v0]
)");
}

TEST_F(InterpreterTest, QuotesTheValuesOfAFailedRequirement) {
  const uint32_t message = program.AddMessage({"expected less than ", ", got ", ""});
  code.CallShape(
      program.AddShapeFunction({.constants = {5, 3},
                                .operations = {{kLess, 0, 1}, {kRequire, 2, 0, 2, message}},
                                .quoted = {1, 0}}),
      {}, {});
  code.Return({});
  EXPECT_EQ(Message(Run()), "node 'n' (Op): expected less than 3, got 5");
}

TEST_F(InterpreterTest, NamesBothOperandsOfAnOverflow) {
  program.SetSize(s0, int64_t{1} << 62);
  program.Compute(s1, kMultiply, s0, 4);
  code.Return({});
  EXPECT_EQ(Message(Run()), "node 'n' (Op): a size overflows int64: 4611686018427387904 * 4");
}

TEST_F(InterpreterTest, ExplainsAKernelsFault) {
  auto fail = [](const abi::Launch* launch) { *launch->fault = {2, {9, 4}}; };
  const std::vector<uint32_t> faults = {program.AddMessage({"unused"}),
                                        program.AddMessage({"index ", " is not below ", ""})};
  code.InvokeKernel(program.AddKernel("gather", fail, 0, 0, faults), {}, {}, s0, s0);
  code.Return({});
  EXPECT_EQ(Message(Run()), "node 'n' (Op): index 9 is not below 4");
}

TEST_F(InterpreterTest, BlamesTheLargestTensorOfAStorage) {
  program.SetSize(s0, std::numeric_limits<int64_t>::max());
  program.SetSize(s1, int64_t{1} << 40);
  code.AllocateStorage(v0, s0, kHost);
  code.CarveTensor(v1, v0, s2, kFloats, {s1}, kNode);
  code.CarveTensor(v1, v0, s2, kFloats, {s1, s1}, program.AddOrigin("node 'big' (Expand)"));
  code.CarveTensor(v1, v3, s2, kFloats, {s1, s1, s1}, kNode);
  code.Return({});
  EXPECT_EQ(Message(Run()),
            "node 'big' (Expand): float32[1099511627776, 1099511627776] is too large: its size in "
            "bytes overflows int64");
}

TEST_F(InterpreterTest, RefusesAnAbsurdOrNegativeSizeThatComesFromData) {
  program.AddInput({.name = "size", .dtype = DType::kInt64});
  code.ReadScalar(s0, v0);
  code.AllocateTensor(v1, kFloats, {s0}, kNode, kHost);
  code.Return({});
  Session session(program.Load());
  auto run = [&](int64_t size) {
    return Message(session.Run({TensorView{DType::kInt64, {}, &size}}));
  };
  EXPECT_THAT(run(int64_t{1} << 45),
              HasSubstr("node 'n' (Op): cannot allocate float32[35184372088832]"));
  EXPECT_EQ(run(-1), "node 'n' (Op): float32[-1] has a negative size");
  EXPECT_EQ(run(3), "ok");
}

TEST_F(InterpreterTest, KeepsACarvedTensorInsideItsStorage) {
  program.SetSize(s0, 64);
  program.SetSize(s1, 1);
  code.AllocateStorage(v0, s0, kHost);
  code.CarveTensor(v1, v0, s0, kFloats, {s1}, kNode);
  code.Return({});
  EXPECT_EQ(Message(Run()),
            "node 'n' (Op): float32[1] cannot lie at offset 64 of a storage of 64 bytes");
}

TEST_F(InterpreterTest, ChecksTheKindOfAValue) {
  code.NewSequence(v0, kFloats);
  code.InvokeKernel(program.AddKernel("add_one", AddOne, 2, 1), {v0, v1}, {s0}, s0, s0);
  code.Return({});
  EXPECT_THAT(
      Message(Run()),
      HasSubstr("expected a tensor on the kernel's device in v0, got a sequence of float32"));
}

TEST_F(InterpreterTest, ReshapesToAHighRankButNotToAnotherCount) {
  program.AddOutput(AnyFloats("y"));
  program.AddInput(AnyFloats("x"));
  program.SetSize(s0, 1);
  program.SetSize(s1, 2);
  code.Reshape(v0, v0, {s0, s0, s0, s0, s0, s0, s0, s1});
  code.Move(v1, v0);
  code.Return({v1});
  EXPECT_EQ(TypeOf(Run({Floats({1, 2}).view()}).value()[0]), "float32[1, 1, 1, 1, 1, 1, 1, 2]");
  EXPECT_THAT(Message(Run({Floats({1}).view()})), HasSubstr("cannot reshape float32[1] to [1, "));
}

TEST_F(InterpreterTest, BranchesOnAnOptionalInput) {
  program.AddInput({.name = "x", .is_optional = true, .has_rank = false});
  program.AddOutput({.name = "y", .is_optional = true, .has_rank = false});
  code.CheckInput({0});
  code.IsPresent(s0, v0);
  code.CopySize(s1, s0);
  Load(v1, {5});
  code.JumpIfZero(s1, {});
  const Label absent = code.here();
  code.LoadNothing(v1);
  code.LandHere(absent);
  code.Return({v1});
  EXPECT_THAT(Elements(Run().value()[0]), ElementsAre(5));
  EXPECT_TRUE(std::holds_alternative<std::monostate>(Run({Floats({1}).view()}).value()[0]));
}

TEST_F(InterpreterTest, ChangesASequenceWithoutChangingItsSharers) {
  program.AddOutput(AnyFloats("before"));
  program.AddOutput(AnyFloats("after"));
  program.AddOutput(AnyFloats("first"));
  code.NewSequence(v0, kFloats);
  Load(v1, {1});
  Append(v0, v1);
  Load(v1, {2, 3});
  Append(v0, v1);
  code.Share(v2, v0);
  Load(v1, {4});
  code.SequenceInsert(v2, v1, s0, kNode);
  program.SetSize(s1, 1);
  code.SequenceErase(v2, s1);
  code.Concatenate(v0, v0, {0}, {0}, kNode);
  code.Concatenate(v1, v2, {0}, {0}, kNode);
  code.SequenceAt(v2, v2, s0);
  code.Return({v0, v1, v2});
  const auto outputs = Run().value();
  EXPECT_THAT(Elements(outputs[0]), ElementsAre(1, 2, 3));
  EXPECT_THAT(Elements(outputs[1]), ElementsAre(4, 2, 3));
  EXPECT_THAT(Elements(outputs[2]), ElementsAre(4));
}

TEST_F(InterpreterTest, StacksOnlyTensorsOfOneShape) {
  program.AddInput({.name = "parts", .is_sequence = true, .has_rank = false});
  program.AddOutput(AnyFloats("y"));
  code.Concatenate(v0, v0, {1}, {1}, kNode);
  code.Return({v0});
  const Tensor a = Floats({1, 2, 3});
  const Tensor b = Floats({4, 5, 6});
  const auto outputs = Run({SequenceView{a.view(), b.view()}}).value();
  EXPECT_EQ(TypeOf(outputs[0]), "float32[3, 2]");
  EXPECT_THAT(Elements(outputs[0]), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_EQ(Message(Run({SequenceView{a.view(), Floats({1}).view()}})),
            "node 'n' (Op): expected tensors of one shape, got float32[3] at position 0 and "
            "float32[1] at position 1");
  EXPECT_EQ(Message(Run({SequenceView{}})),
            "node 'n' (Op): expected tensors to join, got an empty sequence");
}

TEST_F(InterpreterTest, RefusesAPositionOutsideASequence) {
  code.NewSequence(v0, kFloats);
  code.SequenceAt(v1, v0, s0);
  code.Return({});
  EXPECT_EQ(Message(Run()), "position 0 is out of range for a sequence of length 0");
}

// Either would take hours if it copied on each trip.
TEST_F(InterpreterTest, AppendsAndUpdatesInPlaceForAMillionTrips) {
  constexpr int kTrips = 1'000'000;
  program.AddInput(AnyFloats("x"));
  program.AddOutput(AnyFloats("updated"));
  program.AddOutput(AnyFloats("stacked"));
  const CallSiteId add_one = program.AddKernel("add_one", AddOne, 2, 1);
  program.SetSize(s1, 1);
  code.NewSequence(v1, kFloats);
  Load(v2, {7});
  Repeat(kTrips, [&] {
    code.MakeUnique(v0, kNode);
    code.InvokeKernel(add_one, {v0, v0}, {s1}, s1, s1);
    Append(v1, v2);
  });
  code.Concatenate(v1, v1, {0}, {1}, kNode);
  code.Return({v0, v1});
  const Tensor x = Floats(std::vector<float>(kTrips));
  const auto outputs = Run({x.view()}).value();
  EXPECT_EQ(Elements(outputs[0])[0], kTrips);
  EXPECT_EQ(TypeOf(outputs[1]), "float32[1000000, 1]");
  EXPECT_EQ(Elements(x)[0], 0);
}

TEST_F(InterpreterTest, StopsAnEndlessSequenceAtTheMemoryLimit) {
  code.NewSequence(v0, kFloats);
  const Label top = code.here();
  code.AllocateTensor(v1, kFloats, {s0}, kNode, kHost);
  Append(v0, v1);
  code.Jump(top);
  EXPECT_THAT(Message(Session(program.Load(), {.memory_limit = 1 << 20}).Run({})),
              HasSubstr("memory limit is 1048576"));
}

TEST_F(InterpreterTest, StopsAnEndlessLoopOnRequest) {
  code.Jump(code.here());
  Session session(program.Load());
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  EXPECT_TRUE(absl::IsDeadlineExceeded(session.Run({}, {.deadline = soon}).status()));
  EXPECT_EQ(Message(session.Run({}, {.poll = [] { return absl::AbortedError("^C"); }})), "^C");
  std::atomic<bool> cancelled = false;
  const std::jthread other([&] { cancelled = true; });
  EXPECT_TRUE(absl::IsCancelled(session.Run({}, {.cancelled = &cancelled}).status()));
}

TEST_F(InterpreterTest, DrawsSeedsThatRepeatOnlyIfAskedTo) {
  static std::vector<int64_t> seeds;
  seeds.clear();
  auto record = [](const abi::Launch* launch) {
    seeds.insert(seeds.end(), launch->sizes, launch->sizes + 3);
  };
  code.DrawSeed(s0, {1});
  code.DrawSeed(s1, {1});
  code.DrawSeed(s2, {0});
  code.InvokeKernel(program.AddKernel("record", record, 0, 3), {}, {s0, s1, s2}, s0, s0);
  code.Return({});
  ASSERT_TRUE(Run().ok() && Run().ok());
  EXPECT_NE(seeds[0], seeds[1]);
  EXPECT_EQ(seeds[0], seeds[3]);
  EXPECT_NE(seeds[2], seeds[5]);
}

TEST_F(InterpreterTest, RunsKernelsInTheDefaultFloatMode) {
  auto check = [](const abi::Launch* launch) {
    EXPECT_EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_NEAREST);
    EXPECT_EQ(launch->runtime->math->pow(2, 10), 1024);
  };
  code.InvokeKernel(program.AddKernel("check", check, 0, 0), {}, {}, s0, s0);
  code.Return({});
  _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
  EXPECT_EQ(Message(Run()), "ok");
  EXPECT_EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
  _MM_SET_ROUNDING_MODE(_MM_ROUND_NEAREST);
}

}  // namespace
}  // namespace limber::vm
