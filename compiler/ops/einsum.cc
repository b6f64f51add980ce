#include "compiler/ops/einsum.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/movement.h"

namespace limber {
namespace {

// A label is a letter or, for an axis under an ellipsis, its negative place from that one's end.
using Labels = Axes;

constexpr std::string_view kEllipsis = "...";

// `unnamed` is how many axes an ellipsis stands for.
Labels ParseTerm(std::string_view term, int64_t unnamed) {
  const size_t ellipsis = term.find(kEllipsis);
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      labels = labels.Then(AxisRange(-unnamed, 0));
      i += kEllipsis.size() - 1;
    } else {
      Expect(absl::ascii_isalpha(term[i]), "expected letters and at most one ellipsis, got '", term,
             "'");
      labels.push_back(term[i]);
    }
  }
  return labels;
}

struct Factor {
  Value tensor;
  Labels labels;
};

struct Equation {
  std::vector<Factor> factors;
  Labels result;
};

Equation Parse(std::string text, const Values& inputs) {
  std::erase(text, ' ');
  const std::vector<std::string_view> sides = absl::StrSplit(text, absl::MaxSplits("->", 1));
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  Expect(terms.size() == inputs.size(), "the equation '", text, "' has ", terms.size(),
         " terms, but there are ", inputs.size(), " inputs");

  Equation equation;
  std::map<int64_t, int> uses;
  int64_t most_unnamed = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t unnamed = inputs[i].rank() - ParseTerm(terms[i], 0).rank();
    const Labels labels = ParseTerm(terms[i], unnamed);
    Expect(labels.rank() == inputs[i].rank(), "the term '", terms[i], "' does not fit ",
           inputs[i].type());
    for (int64_t label : labels) ++uses[label];
    most_unnamed = std::max(most_unnamed, unnamed);
    equation.factors.push_back({inputs[i], labels});
  }
  if (sides.size() == 1) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) equation.result.push_back(label);
    }
    return equation;
  }
  equation.result = ParseTerm(sides[1], most_unnamed);
  for (int64_t label : equation.result) {
    Expect(uses.erase(label) == 1, "the result '", sides[1],
           "' repeats a label, or has one that no input has");
  }
  return equation;
}

class Contractor {
 public:
  Contractor(Builder& op, const std::vector<Factor>& factors) : op_(op) {
    for (const auto& [tensor, labels] : factors) {
      for (int axis = 0; axis < labels.rank(); ++axis) {
        const Dim size = tensor.dim(axis);
        Dim& common = sizes_.try_emplace(labels[axis], size).first->second;
        op.Require(Eq(size, common) || Eq(size, 1) || Eq(common, 1), "expected ", common,
                   " on axis ", axis, " to match its label, got shape ", tensor.shape());
        common = BroadcastSize(common, size);
      }
    }
  }

  // The product of one or two factors, summed over the labels that are not `needed`.
  Factor Contract(const std::vector<Factor>& factors, const Labels& needed) {
    Labels kept;
    Labels summed;
    for (const Factor& factor : factors) {
      for (int64_t label : factor.labels) {
        Labels& group = absl::c_linear_search(needed, label) ? kept : summed;
        if (!absl::c_linear_search(group, label)) group.push_back(label);
      }
    }
    // Batch, rows and columns, as in a matmul.
    std::ranges::stable_partition(kept, [&](int64_t label) {
      return std::ranges::all_of(factors, [&](const Factor& factor) {
        return absl::c_linear_search(factor.labels, label);
      });
    });
    const DType dtype = factors[0].tensor.dtype();
    const Shape depth = SizesOf(summed);
    auto element = [&](const Index& at) {
      return Reduce(Op::kAdd, Product(depth), [&](Expr k) {
        const Index all = at.Then(Unflatten(k, depth));
        Expr product = 1;
        for (const Factor& factor : factors)
          product = product * Read(factor, kept.Then(summed), all);
        return product;
      });
    };
    const bool only_moves = factors.size() == 1 && summed.empty();
    return {op_.Generate(only_moves ? dtype : ComputeType(dtype), SizesOf(kept), element), kept};
  }

 private:
  Shape SizesOf(const Labels& labels) const {
    Shape shape;
    for (int64_t label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  Expr Read(const Factor& factor, const Labels& labels, const Index& at) const {
    Index own;
    for (int64_t label : factor.labels)
      own.push_back(at[absl::c_find(labels, label) - labels.begin()]);
    return Broadcasted(factor.tensor, SizesOf(factor.labels), own);
  }

  Builder& op_;
  std::map<int64_t, Dim> sizes_;
};

}  // namespace

Value Einsum(Builder& op, std::string_view equation, const Values& inputs) {
  const auto [factors, result] = Parse(std::string(equation), inputs);
  for (Value input : inputs) ExpectSameType(inputs[0], input);
  auto needed_after = [&](size_t done) {
    Labels needed = result;
    for (size_t i = done + 1; i < factors.size(); ++i) needed = needed.Then(factors[i].labels);
    return needed;
  };

  Contractor contractor(op, factors);
  Factor total = contractor.Contract({factors[0]}, needed_after(0));
  for (size_t i = 1; i < factors.size(); ++i) {
    // What only one factor has is summed before the product, not within it.
    const Factor next = contractor.Contract({factors[i]}, needed_after(i).Then(total.labels));
    total = contractor.Contract({total, next}, needed_after(i));
  }
  Axes order;
  for (int64_t label : result)
    order.push_back(absl::c_find(total.labels, label) - total.labels.begin());
  return Convert(op, Transpose(op, total.tensor, order), inputs[0].dtype());
}

}  // namespace limber
