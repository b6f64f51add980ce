#include "compiler/import/torch/layout.h"

#include <algorithm>

#include "compiler/import/torch/formula.h"

namespace limber::torch_import {
namespace {

// Sizes that came from data have no example. For a record with one, each symbol gets a number of
// its own, at which strides relate as they do in general.
class Examples : Vocabulary {
 public:
  explicit Examples(std::initializer_list<const TensorRecord*> records) {
    for (const TensorRecord* record : records) {
      for (const RecordedSize& size : record->sizes) is_traced_ &= size.example.has_value();
      for (const RecordedSize& size : record->strides) is_traced_ &= size.example.has_value();
    }
  }

  Shape Of(const std::vector<RecordedSize>& sizes) {
    Block scratch;
    Builder op(scratch);
    Shape numbers;
    for (const RecordedSize& size : sizes) {
      numbers.push_back(is_traced_ ? size.example.value_or(0)
                                   : op.SizeOf(EvaluateFormula(op, size.formula, *this)));
    }
    return numbers;
  }

 private:
  Expr Symbol(const std::string& name) override {
    constexpr int kManyDivisors = 24;
    return symbols_.try_emplace(name, kManyDivisors * (symbols_.size() + 5)).first->second;
  }

  bool is_traced_ = true;
  std::map<std::string, Dim> symbols_;
};

// The size and stride of each run of axes that lie in memory as one would.
std::vector<std::pair<Dim, Dim>> Runs(const Shape& sizes, const Shape& strides) {
  std::vector<std::pair<Dim, Dim>> runs;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    if (sizes[axis] == 1) continue;
    if (!runs.empty() && runs.back().second == sizes[axis] * strides[axis]) {
      runs.back() = {runs.back().first * sizes[axis], strides[axis]};
    } else {
      runs.emplace_back(sizes[axis], strides[axis]);
    }
  }
  return runs;
}

bool IsOneRun(const Shape& sizes, const Shape& strides) {
  const auto runs = Runs(sizes, strides);
  return runs.empty() || (runs.size() == 1 && runs[0].second == 1);
}

}  // namespace

bool HaveSameStrides(const TensorRecord& a, const TensorRecord& b) {
  return std::ranges::equal(a.strides, b.strides, {}, &RecordedSize::formula,
                            &RecordedSize::formula);
}

bool IsReshapedInPlace(const TensorRecord& from, const TensorRecord& to) {
  // A view visits the same addresses in the same order. A copy is one run, which `from` is not.
  Examples examples({&from, &to});
  auto runs = [&](const TensorRecord& record) {
    const Shape sizes = examples.Of(record.sizes);
    return Runs(sizes, examples.Of(record.strides));
  };
  const auto before = runs(from);
  const auto after = runs(to);
  return std::ranges::equal(before, after, {}, &std::pair<Dim, Dim>::second,
                            &std::pair<Dim, Dim>::second);
}

bool IsRowMajor(const TensorRecord& record) {
  Examples examples({&record});
  const Shape sizes = examples.Of(record.sizes);
  return IsOneRun(sizes, examples.Of(record.strides));
}

bool IsChannelsLast(const TensorRecord& record) {
  Examples examples({&record});
  const Shape sizes = examples.Of(record.sizes);
  const Axes order = AxisRange(0, sizes.rank()).Without(1).Then({1});
  return IsOneRun(sizes.Pick(order), examples.Of(record.strides).Pick(order));
}

std::optional<Axes> DenseOrder(const TensorRecord& record) {
  Examples examples({&record});
  const Shape sizes = examples.Of(record.sizes);
  const Shape strides = examples.Of(record.strides);
  Axes order = AxisRange(0, sizes.rank());
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t axis) { return strides[axis].constant(); });
  return IsOneRun(sizes.Pick(order), strides.Pick(order)) ? std::optional(order) : std::nullopt;
}

}  // namespace limber::torch_import
