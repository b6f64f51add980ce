#include "kernels/cpu/recurrent.h"

#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/cpu/routine_test.h"

namespace limber::cpu {
namespace {

using Cell = RecurrentCell;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

struct Layer {
  Cell cell;
  int64_t steps;
  int64_t batch;
  int64_t hidden;
  bool reverse;
  bool optional_arguments;
  float input_scale = 2;

  int64_t gates = cell == Cell::kLstm ? 4 : 3;
  int64_t state_size = batch * hidden;
  float optional_scale = optional_arguments ? 1 : 0;
  std::vector<float> inputs = RandomFloats(steps * gates * state_size, input_scale);
  // ONNX's R, which every type of weights holds exactly.
  float weight_scale = std::exp2(-6 - std::floor(std::log2(hidden + 1.0f) / 2));
  std::vector<float> weights = WholeMultiples();
  std::vector<float> reset_bias = RandomFloats(hidden, optional_scale);
  std::vector<float> initial_hidden = RandomFloats(state_size, optional_scale);
  std::vector<float> initial_cell = RandomFloats(state_size, optional_scale);

  int64_t Length(int64_t b) const { return optional_arguments ? steps - b % (steps + 1) : steps; }

  std::vector<float> WholeMultiples() const {
    std::vector<float> multiples = RandomFloats(gates * hidden * hidden, 127);
    for (float& weight : multiples) weight = std::round(weight) * weight_scale;
    return multiples;
  }

  int64_t Panels() const { return gates * PackedSize(1, hidden) / kPanelWidth; }

  std::vector<float> PackedWeights(int64_t step, float scale) const {
    const int64_t depth = (hidden + step - 1) / step * step;
    std::vector<float> matrices(Panels() * depth * kPanelWidth);
    for (int64_t row = 0; row < gates * hidden; ++row) {
      const int64_t unit = row % hidden;
      const int64_t panel = unit / kPanelWidth * gates + row / hidden;
      for (int64_t k = 0; k < hidden; ++k)
        matrices[(panel * depth + k) * kPanelWidth + unit % kPanelWidth] =
            weights[row * hidden + k] / scale;
    }
    return Pack(matrices, Panels(), depth, kPanelWidth, step);
  }

  void Step(const float* x, double* h, double* c) const {
    const std::vector<double> before(h, h + hidden);
    const auto product = [&](int64_t gate, int64_t unit, const std::vector<double>& state) {
      double sum = 0;
      for (int64_t k = 0; k < hidden; ++k)
        sum += state[k] * weights[(gate * hidden + unit) * hidden + k];
      return sum;
    };
    const auto sum = [&](int64_t gate, int64_t unit) {
      return x[gate * hidden + unit] + product(gate, unit, before);
    };
    std::vector<double> reset = before;
    for (int64_t u = 0; u < hidden && cell == Cell::kGru; ++u) reset[u] *= Sigmoid(sum(1, u));
    for (int64_t u = 0; u < hidden; ++u) {
      if (cell == Cell::kLstm) {
        c[u] = Sigmoid(sum(2, u)) * c[u] + Sigmoid(sum(0, u)) * std::tanh(sum(3, u));
        h[u] = Sigmoid(sum(1, u)) * std::tanh(c[u]);
        continue;
      }
      double recurrent = product(2, u, reset);
      if (cell == Cell::kGruLinearBeforeReset)
        recurrent = (recurrent + reset_bias[u]) * Sigmoid(sum(1, u));
      const double update = Sigmoid(sum(0, u));
      h[u] = (1 - update) * std::tanh(x[2 * hidden + u] + recurrent) + update * before[u];
    }
  }

  // The outputs, the final hidden state and, for LSTM, the final cell state.
  std::vector<double> Reference() const {
    std::vector<double> out(steps * state_size);
    std::vector<double> h(initial_hidden.begin(), initial_hidden.end());
    std::vector<double> c(initial_cell.begin(), initial_cell.end());
    for (int64_t b = 0; b < batch; ++b) {
      for (int64_t turn = 0; turn < Length(b); ++turn) {
        const int64_t at = ((reverse ? Length(b) - 1 - turn : turn) * batch + b) * hidden;
        Step(inputs.data() + at * gates, h.data() + b * hidden, c.data() + b * hidden);
        std::copy_n(h.data() + b * hidden, hidden, out.data() + at);
      }
    }
    out.insert(out.end(), h.begin(), h.end());
    if (cell == Cell::kLstm) out.insert(out.end(), c.begin(), c.end());
    return out;
  }
};

class RecurrentTest : public RoutineTest {
 protected:
  void Check(const Layer& layer, Factors factors = {}) {
    const bool has_scales = IsInteger(factors.right);
    const std::vector<float> packed =
        layer.PackedWeights(factors.step(), has_scales ? layer.weight_scale : 1);
    const bool lstm = layer.cell == Cell::kLstm;
    const int64_t size = layer.state_size;
    std::vector<int64_t> lengths(layer.batch);
    for (int64_t b = 0; b < layer.batch; ++b) lengths[b] = layer.Length(b);
    const auto optional = [&](const auto& values) {
      return layer.optional_arguments ? Guarded(values) : nullptr;
    };
    const std::vector<float> got =
        OnAnyThreads(TiledName("recurrent", factors.left, factors.right), [&](Routine& routine) {
          auto* outputs = Guarded<float>(layer.steps * size);
          const RecurrentArguments a = {
              layer.steps,
              layer.batch,
              layer.hidden,
              layer.reverse ? 1 : 0,
              layer.cell,
              routine.Strided(0, Guarded(layer.inputs), layer.gates * size,
                              layer.gates * layer.hidden),
              routine.Strided(1, outputs, size, layer.hidden),
              Guarded(Encode(factors.right, packed)),
              optional(layer.reset_bias),
              optional(lengths),
              optional(layer.initial_hidden),
              optional(layer.initial_cell),
              Guarded<float>(size),
              lstm ? Guarded<float>(size) : nullptr,
              Guarded<float>(3 * size),
              has_scales ? Guarded(std::vector(layer.Panels() * kPanelWidth, layer.weight_scale))
                         : nullptr,
              Guarded(ColumnSums(packed, layer.Panels(), factors.step()))};
          routine.Run(&a);
          std::vector<float> results(outputs, outputs + layer.steps * size);
          results.insert(results.end(), a.final_hidden, a.final_hidden + size);
          if (lstm) results.insert(results.end(), a.final_cell, a.final_cell + size);
          return results;
        });
    // A state in bytes is off by up to 1/254 of its greatest element.
    EXPECT_TRUE(AllClose(got, layer.Reference(), IsFloat(factors.left) ? 2e-6 : 0.02))
        << "cell " << static_cast<int>(layer.cell) << ", " << layer.steps << " x " << layer.batch
        << " x " << layer.hidden;
  }

  static constexpr Cell kCells[] = {Cell::kLstm, Cell::kGru, Cell::kGruLinearBeforeReset};

  void CheckEveryForm(int64_t steps, int64_t batch, int64_t hidden) {
    for (const Cell cell : kCells) {
      for (const bool reverse : {false, true}) {
        for (const bool optional : {false, true})
          Check({cell, steps, batch, hidden, reverse, optional});
      }
    }
  }
};

TEST_P(RecurrentTest, AwkwardSizes) {
  CheckEveryForm(1, 1, 1);
  CheckEveryForm(4, 15, 37);
  CheckEveryForm(5, 1, 203);
  CheckEveryForm(2, 7, 185);
}

TEST_P(RecurrentTest, EmptySizes) {
  CheckEveryForm(0, 2, 5);
  CheckEveryForm(2, 0, 5);
  CheckEveryForm(2, 2, 0);
}

TEST_P(RecurrentTest, GatesSaturateAndNanSpreads) {
  for (const Cell cell : kCells) {
    Layer layer = {cell, 3, 4, 21, false, false, 1e30};
    layer.inputs[0] = NAN;
    layer.inputs[100] = INFINITY;
    layer.inputs[130] = -INFINITY;
    Check(layer);
  }
}

TEST_P(RecurrentTest, EveryTile) {
  for (const Factors factors : FactorsOf("recurrent")) {
    for (const Cell cell : kCells) {
      Check({cell, 4, 15, 37, false, true}, factors);
      Check({cell, 3, 1, 130, true, false}, factors);
      if (cell == Cell::kGru && !IsFloat(factors.left))
        Check({cell, 2, 1, kMostByteUnits, false, true}, factors);
      Layer spoilt = {cell, 3, 200, 9, false, false};
      spoilt.inputs[0] = NAN;
      Check(spoilt, factors);
    }
  }
}

LIMBER_TILE_TEST_SUITE(RecurrentTest);

}  // namespace
}  // namespace limber::cpu
