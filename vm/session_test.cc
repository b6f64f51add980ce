#include "vm/session.h"

#include <cstring>
#include <set>
#include <thread>

#include "gtest/gtest.h"
#include "vm/memories.h"
#include "vm/system_memory.h"
#include "vm/test_matchers.h"
#include "vm/test_program.h"
#include "vm/watchdog.h"

namespace limber::vm {
namespace {

void* DataOf(const OwnedValue& value) { return std::get<Tensor>(value).data(); }

Tensor Zeros(int64_t count) { return Floats(std::vector<float>(count)); }

// Its outputs are x, a constant, x + 1 twice, and a sequence of x + 1 and x.
std::shared_ptr<const Program> Aliases() {
  TestProgram program;
  program.AddInput(AnyFloats("x"));
  for (const char* name : {"same", "constant", "next", "again"}) program.AddOutput(AnyFloats(name));
  program.AddOutput({.name = "both", .is_sequence = true, .has_rank = false});
  Assembler& code = program.code;
  code.ReadExtent(s0, v0, {0});
  code.LoadConstant(v1, program.AddConstant(Floats({8, 9})));
  code.AllocateOutput(v2, {2}, kFloats, {s0}, kNode, kHost);
  code.InvokeKernel(program.AddKernel("add_one", AddOne, 2, 1), {v0, v2}, {s0}, s0, s0);
  code.NewSequence(v3, kFloats);
  code.SequenceInsert(v3, v0, s1, kNode);
  code.SequenceInsert(v3, v2, s1, kNode);
  code.Return({v0, v1, v2, v2, v3});
  return program.Load();
}

TEST(Inputs, AreCheckedAgainstTheirPorts) {
  TestProgram program;
  const Port::Axis batch = {.symbol = 0, .name = "batch"};
  program.AddInput({.name = "x", .axes = {batch, {.size = 3}}});
  program.AddInput({.name = "w", .is_sequence = true, .axes = {batch}});
  program.code.CheckInput({0});
  program.code.CheckInput({1});
  program.code.Return({});
  Session session(program.Load());
  const double data[8] = {};
  const Tensor x(DType::kFloat32, {2, 3}, const_cast<double*>(data), nullptr);

  EXPECT_EQ(Message(session.Run({TensorView{DType::kFloat64, {2, 3}, data}})),
            "input 'x': expected float32[batch, 3], got float64[2, 3]");
  EXPECT_THAT(Message(session.Run({TensorView{DType::kFloat32, {2, 4}, data}})),
              HasSubstr("got float32[2, 4]"));
  EXPECT_THAT(Message(session.Run({Zeros(2).view()})), HasSubstr("got float32[2]"));
  EXPECT_THAT(Message(session.Run({SequenceView{}})), HasSubstr("got a sequence"));
  EXPECT_EQ(Message(session.Run({TensorView{DType::kFloat32, {-2, 3}, data}})),
            "input 'x': float32[-2, 3] has a negative size");
  EXPECT_EQ(Message(session.Run({TensorView{DType::kFloat32, std::vector<int64_t>(33, 1), data}})),
            "input 'x': expected at most 32 axes, got 33");
  EXPECT_THAT(Message(session.Run({TensorView{DType::kFloat32, {2, 3}, nullptr}})),
              HasSubstr("null pointer"));
  EXPECT_EQ(Message(session.Run({x.view()})),
            "input 'w' is missing: expected sequence of float32[batch]");
  EXPECT_EQ(Message(session.Run({x.view(), x.view(), x.view()})), "expected 2 inputs, got 3");
  EXPECT_EQ(Message(session.Run({x.view(), SequenceView{Zeros(5).view()}})),
            "input 'w': expected sequence of float32[batch], got float32[5] at position 0: 'batch' "
            "is 5 on axis 0 of input 'w' but 2 on axis 0 of input 'x'");
  EXPECT_EQ(Message(session.Run({x.view(), SequenceView{Zeros(2).view()}})), "ok");
}

TEST(Inputs, NeedNotBeAligned) {
  alignas(float) char bytes[1 + sizeof(float)];
  const float x = 4;
  std::memcpy(bytes + 1, &x, sizeof x);
  Session session(Chain(1)->Load());
  EXPECT_THAT(Elements(session.Run({TensorView{DType::kFloat32, {1}, bytes + 1}}).value()[0]),
              ElementsAre(5));
}

TEST(Outputs, ShareNoMemoryAndOutliveTheSessionAndProgram) {
  const Tensor x = Floats({1, 2});
  std::vector<OwnedValue> outputs;
  {
    Session session(Aliases());
    outputs = session.Run({x.view()}).value();
    std::get<Tensor>(session.Run({Floats({5, 5}).view()}).value()[1]).elements<float>()[0] = 0;
  }
  const Sequence& both = std::get<Sequence>(outputs[4]);
  EXPECT_THAT(Elements(outputs[0]), ElementsAre(1, 2));
  EXPECT_THAT(Elements(outputs[1]), ElementsAre(8, 9));
  EXPECT_THAT(Elements(outputs[2]), ElementsAre(2, 3));
  EXPECT_THAT(Elements(outputs[3]), ElementsAre(2, 3));
  EXPECT_THAT(Elements(both[0]), ElementsAre(2, 3));
  EXPECT_THAT(Elements(both[1]), ElementsAre(1, 2));
  const std::set<void*> places = {x.data(),           DataOf(outputs[0]), DataOf(outputs[2]),
                                  DataOf(outputs[3]), both[0].data(),     both[1].data()};
  EXPECT_EQ(places.size(), 6);
}

TEST(Outputs, AreCheckedAgainstTheirPorts) {
  TestProgram program;
  program.AddOutput({.name = "y", .dtype = DType::kInt64});
  program.code.AllocateTensor(v0, kFloats, {}, kNode, kHost);
  program.code.Return({v0});
  EXPECT_EQ(Message(Session(program.Load()).Run({})),
            "output 'y': expected int64[], but the model gave float32[]");
}

TEST(OutputBuffers, ReceiveResultsEvenWhenOneIsTheInput) {
  // Each output in turn is written over the input.
  for (int overwritten = 0; overwritten < 4; ++overwritten) {
    const Tensor x = Floats({1, 2});
    std::vector<std::optional<Tensor>> buffers = {Zeros(2), Zeros(2), Zeros(2), Zeros(2)};
    buffers[overwritten] = x;
    const auto outputs = Session(Aliases()).Run({x.view()}, {.output_buffers = buffers}).value();
    for (int output = 0; output < 4; ++output) {
      EXPECT_EQ(DataOf(outputs[output]), buffers[output].value().data());
    }
    EXPECT_THAT(Elements(outputs[0]), ElementsAre(1, 2));
    EXPECT_THAT(Elements(outputs[1]), ElementsAre(8, 9));
    EXPECT_THAT(Elements(outputs[2]), ElementsAre(2, 3));
    EXPECT_THAT(Elements(outputs[3]), ElementsAre(2, 3));
    EXPECT_THAT(Elements(std::get<Sequence>(outputs[4])[1]), ElementsAre(1, 2));
  }
}

TEST(OutputBuffers, AreWrittenByKernelsThroughAReshape) {
  TestProgram program;
  program.AddInput(AnyFloats("x"));
  program.AddOutput(AnyFloats("y"));
  Assembler& code = program.code;
  code.ReadExtent(s0, v0, {0});
  program.SetSize(s1, 1);
  code.AllocateOutput(v1, {0}, kFloats, {s0}, kNode, kHost);
  code.InvokeKernel(program.AddKernel("add_one", AddOne, 2, 1), {v0, v1}, {s0}, s0, s0);
  code.Reshape(v1, v1, {s1, s0});
  code.Return({v1});
  // The limit leaves no room for a copy.
  Session session(program.Load(), {.memory_limit = 1});
  const Tensor y = Tensor::Allocate(DType::kFloat32, {1, 2}).value();
  EXPECT_EQ(Message(session.Run({Floats({1, 2}).view()}, {.output_buffers = {y}})), "ok");
  EXPECT_THAT(Elements(y), ElementsAre(2, 3));
}

TEST(OutputBuffers, AreRefusedIfTheyCannotHoldTheResults) {
  Session session(Aliases());
  auto run = [&](const std::vector<std::optional<Tensor>>& buffers) {
    return Message(session.Run({Zeros(2).view()}, {.output_buffers = buffers}));
  };
  const Tensor two = Zeros(2);
  EXPECT_EQ(run({Zeros(3)}), "output 'same': expected a buffer of float32[2], got float32[3]");
  EXPECT_EQ(run({Tensor::Allocate(DType::kInt32, {2}).value()}),
            "output 'same': expected a buffer of float32[...], got int32[2]");
  EXPECT_EQ(run({two, two}), "output 'constant': its buffer overlaps that of output 'same'");
  EXPECT_EQ(run({{}, {}, {}, {}, two}), "output 'both': a sequence cannot be given a buffer");
  EXPECT_EQ(run({two}), "ok");
}

// Its output is x, and it then adds 1 to x.
std::shared_ptr<const Program> Incrementer() {
  TestProgram program;
  program.AddInput(AnyFloats("x"));
  program.AddOutput(AnyFloats("old"));
  Assembler& code = program.code;
  code.ReadExtent(s0, v0, {0});
  code.AllocateTensor(v1, kFloats, {s0}, kNode, kHost);
  code.InvokeKernel(program.AddKernel("add_one", AddOne, 2, 1), {v0, v1}, {s0}, s0, s0);
  code.Return({v0, v1});
  ProgramImage image = program.Image();
  image.contents.inputs[0]->is_written = true;
  return LoadProgram(std::move(image)).value();
}

TEST(WrittenInputs, ChangeOnlyOnceTheOutputsAreMade) {
  const Tensor x = Floats({1, 2});
  EXPECT_THAT(Elements(Session(Incrementer()).Run({x.view()}).value()[0]), ElementsAre(1, 2));
  EXPECT_THAT(Elements(x), ElementsAre(2, 3));
}

TEST(WrittenInputs, AreRefusedIfReadOnlyOrAnOutputsBuffer) {
  static constexpr float kConstant[] = {1, 2};
  Session session(Incrementer());
  EXPECT_THAT(session.Run({TensorView{DType::kFloat32, {2}, kConstant}}).status().message(),
              HasSubstr("read-only"));
  const Tensor x = Floats({1, 2});
  EXPECT_THAT(session.Run({x.view()}, {.output_buffers = {x}}).status().message(),
              HasSubstr("shares memory"));
}

TEST(Memory, IsLimitedPerRun) {
  Session session(Chain(3)->Load(), {.memory_limit = 100'000});
  EXPECT_EQ(Message(session.Run({Zeros(20'000).view()})),
            "node 'n' (Op): cannot allocate float32[20000]: 160000 bytes are needed and 0 are in "
            "use, but the session's memory limit is 100000");
  std::vector<std::vector<OwnedValue>> kept(20);
  for (auto& outputs : kept) outputs = session.Run({Zeros(5'000).view()}).value();
}

TEST(Memory, IsNotRequestedByWarmRunsOfGrowingShapes) {
  Session session(Chain(3)->Load());
  const Tensor x = Zeros(250'000);
  std::vector<OwnedValue> previous;
  auto run = [&](int64_t count) {
    previous = session.Run({TensorView{DType::kFloat32, {count}, x.data()}}).value();
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) run(150'000);
  const int64_t requests = Ledger().requests;
  for (int64_t count = 150'000; count <= 250'000; count += 1'000) run(count);
  EXPECT_EQ(Ledger().requests, requests);
}

TEST(Memory, ComesBackAfterOneHugeRequestAndStaysForAHabit) {
  constexpr int64_t kHuge = 4 * Allocator::kAlwaysKeptBytes;
  Watchdog watchdog;
  Memories memory(std::make_shared<MemoryBudget>(4 * kHuge), watchdog, nullptr);
  Allocator& allocator = memory.host();
  const size_t before = Ledger().mapped_bytes;
  auto run = [&](int64_t bytes) {
    allocator.BeginRun();
    Block* storage = allocator.Acquire(bytes);
    const std::shared_ptr<void> output = allocator.HandOver(allocator.Acquire(bytes));
    allocator.Release(storage);
    allocator.EndRun();
  };
  run(kHuge);
  EXPECT_EQ(Ledger().mapped_bytes, before);
  run(kHuge);
  const int64_t requests = Ledger().requests;
  run(kHuge);
  EXPECT_EQ(Ledger().requests, requests);
  for (int small = 0; small < Allocator::kRememberedRuns; ++small) run(100);
  EXPECT_EQ(Ledger().mapped_bytes, before);
}

TEST(Memory, RunningOutAtAnyPointLeaksNothingAndLeavesTheSessionWorking) {
  const Tensor x = Floats({1, 2});
  for (const auto& program : {Aliases(), Chain(3)->Load()}) {
    const std::vector<float> expected = Elements(Session(program).Run({x.view()}).value()[0]);
    const int64_t live = Ledger().live;
    int64_t granted = 0;
    for (bool failed = true; failed; ++granted) {
      {
        Session session(program);
        Ledger().refuse_from = Ledger().requests + granted;
        const absl::Status status = session.Run({x.view()}).status();
        Ledger().refuse_from = std::numeric_limits<int64_t>::max();
        failed = !status.ok();
        EXPECT_TRUE(!failed || absl::IsResourceExhausted(status)) << status;
        EXPECT_EQ(Elements(session.Run({x.view()}).value()[0]), expected);
      }
      EXPECT_EQ(Ledger().live, live);
    }
    EXPECT_GT(granted, 3);
  }
}

TEST(Memory, ReturnsFromAnyThread) {
  const int64_t live = Ledger().live;
  {
    Session session(Chain(2)->Load());
    std::vector<std::jthread> readers;
    for (float x = 0; x < 50; ++x) {
      readers.emplace_back([x, outputs = session.Run({Floats({x}).view()}).value()] {
        EXPECT_THAT(Elements(outputs[0]), ElementsAre(x + 2));
      });
    }
  }
  EXPECT_EQ(Ledger().live, live);
}

TEST(GuardPagesDeathTest, CatchAKernelThatStraysFromACarvedTensor) {
  auto poke = [](int64_t index) {
    TestProgram program;
    auto kernel = [](const abi::Launch* launch) {
      static_cast<volatile float*>(launch->buffers[0])[launch->sizes[0]] = 1;
    };
    program.SetSize(s0, 256);
    program.SetSize(s1, 64);
    program.SetSize(s2, 3);
    program.SetSize(s3, index);
    program.code.AllocateStorage(v0, s0, kHost);
    program.code.CarveTensor(v1, v0, s1, kFloats, {s2}, kNode);
    program.code.InvokeKernel(program.AddKernel("poke", kernel, 1, 1), {v1}, {s3}, s0, s0);
    program.code.Return({});
    return Session(program.Load()).Run({}).ok();
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const auto& [side, outside] : {std::pair("before", -1), std::pair("after", 3)}) {
    const ScopedVariable guard("LIMBER_GUARD_PAGES", side);
    EXPECT_TRUE(poke(0) && poke(2));
    EXPECT_THAT(Elements(Session(Aliases()).Run({Floats({1}).view()}).value()[1]),
                ElementsAre(8, 9));
    EXPECT_DEATH(poke(outside), "");
  }
}

}  // namespace
}  // namespace limber::vm
