#include <atomic>
#include <filesystem>

#include "benchmark/benchmark.h"
#include "vm/session.h"
#include "vm/test_program.h"
#include "vm/thread_pool.h"

namespace limber::vm {
namespace {

// Kernels on one element, so that the time is the VM's. Each takes three instructions.
void RunChain(benchmark::State& state) {
  Session session(Chain(static_cast<int>(state.range(0)))->Load());
  const Tensor x = Floats({1});
  for (auto _ : state) benchmark::DoNotOptimize(session.Run({x.view()}));
}
BENCHMARK(RunChain)->ArgName("kernels")->Arg(3)->Arg(333);

void ParallelForEmptyTasks(benchmark::State& state) {
  ThreadTeam team(2);
  team.ReserveScratch();
  for (auto _ : state) {
    team.parallel_for(&team, state.range(0), [](const void*, int64_t, void*) {}, nullptr);
  }
}
BENCHMARK(ParallelForEmptyTasks)->ArgName("tasks")->Arg(1)->Arg(2)->Arg(64);

// The caller's task waits for the worker's, so that it cannot steal it: a whole round trip.
void ParallelForRoundTrip(benchmark::State& state) {
  ThreadTeam team(2);
  team.ReserveScratch();
  static std::atomic<int64_t> arrivals = 0;
  auto meet = [](const void*, int64_t, void*) {
    if (arrivals++ % 2 == 1) return;
    while (arrivals % 2 == 1) __builtin_ia32_pause();
  };
  for (auto _ : state) team.parallel_for(&team, 2, meet, nullptr);
}
BENCHMARK(ParallelForRoundTrip);

void LoadFile(benchmark::State& state) {
  const int64_t bytes = state.range(0) << 20;
  TestProgram program;
  program.AddConstant(Tensor::Allocate(DType::kUInt8, {bytes}).value());
  program.code.Return({});
  const std::string path = std::filesystem::temp_directory_path() / "limber_benchmark.vmb";
  if (!WriteProgramFile(program.Image(), path).ok()) state.SkipWithError("cannot write " + path);
  for (auto _ : state) benchmark::DoNotOptimize(Program::Load(path).value());
  state.SetBytesProcessed(state.iterations() * bytes);
  std::filesystem::remove(path);
}
BENCHMARK(LoadFile)->ArgName("MiB")->Arg(512)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace limber::vm
