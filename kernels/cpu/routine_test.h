#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "kernels/cpu/harness.h"
#include "kernels/cpu/images.h"

namespace limber::cpu {

struct Variant {
  const InstructionSet* set;
  bool is_emulated;
};

// Each instruction set, natively and emulated. The extensions only differ in their tiles.
std::vector<Variant> Variants(bool with_extensions);
std::string NameOf(const testing::TestParamInfo<Variant>& variant);

// Runs each test on every build of the routines that this machine can execute.
class RoutineTest : public testing::TestWithParam<Variant> {
 protected:
  void SetUp() override;

  // Calls `body(routine)`, which returns the results, for several thread counts, with new tensors
  // against the guard page at either end. The results must be the same to the bit.
  std::vector<float> OnAnyThreads(std::string_view name,
                                  const std::function<std::vector<float>(Routine&)>& body);

  // A guarded tensor that lasts until `body` returns.
  template <typename T>
  T* Guarded(int64_t count) {
    return reinterpret_cast<T*>(tensors_.emplace_back(count * sizeof(T), touch_).data());
  }

  template <typename T>
  T* Guarded(const std::vector<T>& values) {
    T* tensor = Guarded<T>(values.size());
    std::copy(values.begin(), values.end(), tensor);
    return tensor;
  }

  // Scales of both signs, for weights of about 1. The results must not depend on them.
  Balance AnyBalance(int64_t depth, int64_t columns);

  // Runs the routine, and gathers the [batches, rows, columns] that it hands to its hook. Each
  // element must come once.
  static std::vector<float> RunForTiles(Routine& routine, const void* arguments, int64_t batches,
                                        int64_t rows, int64_t columns);

 private:
  GuardedBytes::Touch touch_ = GuardedBytes::Touch::kEnd;
  std::vector<GuardedBytes> tensors_;
};

#define LIMBER_ROUTINE_TEST_SUITE(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(Variants(/*with_extensions=*/false)), NameOf)
#define LIMBER_TILE_TEST_SUITE(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(Variants(/*with_extensions=*/true)), NameOf)

std::vector<float> RandomFloats(int64_t count, float scale = 1);

// Finite values agree within `tolerance`, and the others exactly.
testing::AssertionResult AllClose(absl::Span<const float> got, absl::Span<const double> expected,
                                  double tolerance);

}  // namespace limber::cpu
