#include "kernels/cpu/convolution.h"

#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "kernels/cpu/convolution_test.h"
#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

class ConvolutionTest : public RoutineTest {
 protected:
  // Runs "depthwise" too, where that applies.
  void Check(ConvolutionArguments a, float middle_element = 0.5) {
    const bool allows_winograd = true;
    a.allows_winograd = &allows_winograd;
    testing::Message trace;
    for (const ConvolutionAxis& axis : {a.height, a.width}) {
      trace << axis.input << " to " << axis.output << " by " << axis.kernel << ", stride "
            << axis.stride << ", dilation " << axis.dilation << ", padding " << axis.padding
            << "; ";
    }
    SCOPED_TRACE(trace << a.groups << " x " << a.in_channels << " x " << a.out_channels);
    const int64_t depth = a.height.kernel * a.width.kernel * a.in_channels;
    std::vector<float> input =
        RandomFloats(a.batches * a.height.input * a.width.input * a.groups * a.in_channels);
    if (!input.empty()) input[input.size() / 2] = middle_element;
    const std::vector<float> weights = RandomFloats(a.groups * depth * a.out_channels);
    const std::vector<double> expected = Reference(a, input, weights);
    const auto check = [&](const char* name, const std::function<float*()>& pack) {
      const std::vector<float> got = OnAnyThreads(name, [&](Routine& routine) {
        a.input = Guarded(input);
        a.weights = pack();
        a.epilogue = Routine::hook();
        if (is_balanced_) a.balance = AnyBalance(depth, a.out_channels);
        return RunForTiles(routine, &a, 1, Pixels(a), a.groups * a.out_channels);
      });
      // The largest outputs are about 1.5 sqrt(depth).
      EXPECT_TRUE(AllClose(got, expected, 6e-6 * std::sqrt(depth))) << name;
    };
    check("convolution", [&] { return Guarded(Pack(weights, a.groups, depth, a.out_channels)); });
    if (a.in_channels != a.out_channels || !IsNarrowGroup(a.in_channels)) return;
    const int64_t width = a.out_channels;
    std::vector<float> by_tap(weights.size());
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      by_tap[(i / width % depth * a.groups + i / width / depth) * width + i % width] = weights[i];
    }
    check("depthwise", [&] { return Guarded(Pack(by_tap, 1, depth, a.groups * width)); });
  }

  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  ConvolutionAxis RandomAxis() {
    return {
        Between(0, 20), Between(1, 11), Between(1, 7), Between(1, 3), Between(0, 3) == 0 ? 3 : 1,
        Between(-1, 6)};
  }

  std::minstd_rand random_;
  bool is_balanced_ = false;
};

TEST_P(ConvolutionTest, RandomWindows) {
  for (int i = 0; i < 100; ++i) {
    Check({Between(1, 2), RandomAxis(), RandomAxis(), i % 3 == 0 ? 3 : 1, Between(1, 20),
           Between(1, 40)});
    Check({Between(1, 2), RandomAxis(), RandomAxis(), Between(1, 40), 1, 1});
  }
}

TEST_P(ConvolutionTest, EmptySizes) {
  for (const int64_t channels : {1, 32}) {
    Check({0, Axis(5, 3), Axis(5, 3), 1, channels, channels});
    Check({1, Axis(0, 3), Axis(5, 3), 1, channels, channels});
    Check({1, Axis(5, 3), Axis(0, 3), 1, channels, channels});
    Check({1, Axis(5, 0), Axis(5, 3), 1, channels, channels});
    Check({1, Axis(5, 3), Axis(5, 0), 2, channels, channels});
    Check({1, Axis(5, 3), Axis(5, 3), 0, channels, channels});
  }
  Check({1, Axis(5, 3), Axis(5, 3), 1, 0, 4});
  Check({1, Axis(5, 3), Axis(5, 3), 1, 4, 0});
}

TEST_P(ConvolutionTest, LongWindows) {
  Check({2, Axis(37, 7, 2), Axis(45, 7, 2), 1, 3, 64});
  Check({1, Axis(1, 1), Axis(500, 11, 1, 5), 1, 70, 33});
  Check({1, Axis(1, 1), Axis(900, 801), 1, 1, 3});
  Check({1, Axis(1, 1), Axis(600, 500, 1, 2), 2, 1, 1});
  Check({1, Axis(9, 3, 2), Axis(17, 3, 2), 1, 301, 70});
  Check({1, Axis(5, 3), Axis(9, 3), 2, 601, 17});
  Check({3, Axis(1, 3), Axis(1, 3), 1, 3000, 20});
}

TEST_P(ConvolutionTest, Depthwise) {
  for (const int64_t kernel : {3, 5, 7}) {
    for (const int64_t stride : {1, 2})
      Check({2, Axis(6, kernel, stride), Axis(53, kernel, stride), 275, 1, 1});
  }
  Check({1, Axis(1, 1), Axis(1000, 3), 16, 1, 1});
}

TEST_P(ConvolutionTest, NarrowGroups) {
  for (const int64_t width : {2, 4, 8}) {
    for (const int64_t groups : {3, 35})
      Check({2, Axis(5, 3), Axis(19, 3, 2), groups, width, width});
  }
}

TEST_P(ConvolutionTest, Winograd) {
  Check({2, Axis(29, 3), Axis(35, 3), 1, 32, 32});
  Check({1, Axis(14, 3), Axis(15, 3), 1, 147, 83});
  Check({3, {13, 11, 3, 1, 1, 0}, {13, 16, 3, 1, 1, 2}, 1, 45, 130});
  Check({1, Axis(16, 3), Axis(20, 3), 1, 2048, 17});
  Check({1, Axis(32, 3), Axis(36, 3), 1, 256, 16});
}

TEST_P(ConvolutionTest, ExtremeInputsReachOnlyTheirWindows) {
  for (const float extreme : {INFINITY, NAN}) {
    Check({1, Axis(15, 3), Axis(19, 3), 1, 48, 41}, extreme);
    Check({1, Axis(15, 3, 2), Axis(19, 3), 1, 5, 41}, extreme);
    Check({1, Axis(15, 3), Axis(19, 3), 41, 1, 1}, extreme);
  }
}

TEST_P(ConvolutionTest, BalancedWeights) {
  is_balanced_ = true;
  Check({2, Axis(17, 3, 2), Axis(19, 3, 2), 1, 37, 250});
  Check({1, Axis(1, 5), Axis(130, 4, 1, 3), 1, 101, 250});
  Check({1, Axis(21, 3, 2), Axis(23, 3, 2), 1, 101, 250}, INFINITY);
}

LIMBER_ROUTINE_TEST_SUITE(ConvolutionTest);

}  // namespace
}  // namespace limber::cpu
