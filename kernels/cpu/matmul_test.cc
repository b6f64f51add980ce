#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

class MatMulTest : public RoutineTest {
 protected:
  void Check(int64_t batches, int64_t rows, int64_t columns, int64_t depth, int64_t gap = 0,
             float first_element = 0.5) {
    SCOPED_TRACE(testing::Message()
                 << batches << " x " << rows << " x " << columns << " x " << depth);
    const int64_t stride = depth + gap;
    std::vector<float> a = RandomFloats(batches * rows * stride - gap);
    if (!a.empty()) a[0] = first_element;
    // Rows that are nearly all 0 are multiplied plainly, among the others.
    for (int64_t row = 1; is_balanced_ && row < rows; row += 1 + row % 4)
      std::fill_n(a.begin() + row * stride + 1, depth - 2, 0);
    const std::vector<float> b = RandomFloats(batches * depth * columns);
    std::vector<double> expected(batches * rows * columns);
    for (int64_t row = 0; row < batches * rows; ++row) {
      for (int64_t k = 0; k < depth; ++k) {
        const float* weights = b.data() + (row / rows * depth + k) * columns;
        for (int64_t c = 0; c < columns; ++c) {
          expected[row * columns + c] += double{a[row * stride + k]} * weights[c];
        }
      }
    }
    const std::vector<float> got = OnAnyThreads("matmul", [&](Routine& routine) {
      MatMulArguments arguments = {
          batches, rows,
          depth,   routine.Strided(0, Guarded(a), rows * stride, stride),
          1,       {columns, Guarded(Pack(b, batches, depth, columns)), Routine::hook()}};
      if (is_balanced_) arguments.product.balance = AnyBalance(depth, columns);
      return RunForTiles(routine, &arguments, batches, rows, columns);
    });
    EXPECT_TRUE(AllClose(got, expected, 2e-6 * std::sqrt(depth)));
  }

  bool is_balanced_ = false;
};

TEST_P(MatMulTest, EveryTileShape) {
  for (int64_t rows = 1; rows <= 7; ++rows) {
    for (const int64_t columns : {1, 17, 48, 64, 111}) Check(1, rows, columns, 19);
  }
}

TEST_P(MatMulTest, EmptySizes) {
  Check(0, 3, 5, 7);
  Check(2, 0, 5, 7);
  Check(2, 3, 0, 7);
  Check(2, 31, 70, 0);
}

TEST_P(MatMulTest, SeveralBlocks) {
  Check(1, 401, 70, 33);
  Check(1, 29, 215, 801);
  Check(1, 2, 4200, 600);
  Check(1, 192, 2048, 513);
  Check(1, 2, 20, 100000);
  Check(500, 3, 20, 9);
  Check(3, 50, 90, 100, 5);
}

TEST_P(MatMulTest, RowsThatConflictInTheCache) { Check(2, 20, 200, 1021, 3); }

TEST_P(MatMulTest, NanAndInfinityStayInTheirRow) {
  Check(1, 7, 20, 600, 0, INFINITY);
  Check(1, 7, 20, 600, 0, NAN);
}

TEST_P(MatMulTest, BalancedWeights) {
  is_balanced_ = true;
  for (int64_t extra = 0; extra < 6; ++extra) Check(1, 65 + extra, 401 + 16 * extra, 286 + extra);
  Check(1, 401, 330, 1025, 3);
  for (const float extreme : {INFINITY, NAN}) Check(1, 70, 400, 600, 0, extreme);
}

LIMBER_ROUTINE_TEST_SUITE(MatMulTest);

}  // namespace
}  // namespace limber::cpu
