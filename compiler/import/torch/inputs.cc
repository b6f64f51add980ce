#include "compiler/import/torch/inputs.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "compiler/import/input_shapes.h"
#include "compiler/import/torch/equations.h"
#include "compiler/import/torch/formula.h"
#include "compiler/import/torch/numbers.h"

namespace limber::torch_import {
namespace {

// As in PyTorch, which traces as if no size were 0 or 1, and then admits those.
constexpr int64_t kGreatestIgnoredLowerBound = 2;

// A size in the signature, and what the guards make of it.
struct Size {
  Dim declared;
  Dim simplified;
};

struct UserInput {
  std::string name;
  InputPath path;
  const TensorRecord* record;  // absent for a number
  std::vector<RecordedSize> recorded;
  std::vector<Size> sizes;       // a tensor's axes, or an int
  std::optional<Expr> constant;  // that the export fixed it to
  Value parameter;
};

// The name in a size such as "Symbol('s7', integer=True)".
std::optional<std::string> LoneSymbol(std::string_view formula) {
  constexpr std::string_view kStart = "Symbol('";
  if (!formula.starts_with(kStart)) return std::nullopt;
  formula.remove_prefix(kStart.size());
  return std::string(formula.substr(0, formula.find('\'')));
}

// The name that the export gives the input at a path.
std::string PlaceholderName(const InputPath& path) {
  std::string name = absl::AsciiStrToLower(absl::StrJoin(path, "_"));
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
}

class Signature : Vocabulary {
 public:
  Signature(Builder& op, const Program& program, const ImportOptions& options, Facts& facts)
      : op_(op), program_(program), options_(options), facts_(facts) {}

  std::map<std::string, Binding> Declare(Graph& graph) {
    ListInputs();
    ApplyShapeOverrides();
    NameSizes();
    if (!options_.ignore_export_guards) {
      Unify(/*defines=*/false);
      Unify(/*defines=*/true);
    }
    std::map<std::string, Binding> bindings;
    for (UserInput& input : inputs_) {
      if (input.constant || input.name.empty()) continue;
      input.parameter = graph.body.parameters.emplace_back(ParameterType(input));
      graph.input_names.push_back(input.name);
      if (input.record == nullptr) ReadInteger(input);
    }
    if (!options_.ignore_export_guards) RequireAll();
    for (const UserInput& input : inputs_) {
      if (input.parameter) bindings[input.name] = Bind(input);
    }
    return bindings;
  }

 private:
  using Field = Dim Size::*;

  // A relation between the inputs' sizes.
  struct Guard {
    std::string formula;
    std::string quoted;
  };

  void ListInputs() {
    const FxGraph& graph = program_.graph;
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      if (program_.inputs[i].kind != Port::Kind::kUser) continue;
      const Argument& argument = graph.inputs[i];
      const size_t position = inputs_.size();
      UserInput& input = inputs_.emplace_back();
      if (position < program_.input_paths.size()) input.path = program_.input_paths[position];
      if (argument.kind == Argument::Kind::kNumber) input.constant = argument.number;
      if (argument.kind != Argument::Kind::kName) continue;
      input.name = argument.text;
      input.record = graph.FindTensor(input.name);
      Expect(input.record != nullptr || graph.integers.contains(input.name), "input '", input.name,
             "' is neither a tensor nor an int; pass it as a tensor");
      input.recorded = input.record != nullptr ? input.record->sizes
                                               : std::vector{graph.integers.at(input.name)};
      Expect(input.recorded.size() <= kMaxRank, "input '", input.name,
             "': expected a rank of at most ", kMaxRank, ", got ", input.recorded.size());
    }
  }

  void ApplyShapeOverrides() {
    std::vector<std::string_view> tensors;
    for (const UserInput& input : inputs_) {
      if (input.record != nullptr) tensors.push_back(input.name);
    }
    const InputShapes shapes(tensors, options_.shapes);
    for (UserInput& input : inputs_) {
      const Shape* const given = shapes.Given(input.name);
      if (given == nullptr) continue;
      Expect(given->size() == input.recorded.size(), "input '", input.name, "': expected ",
             input.recorded.size(), " sizes in --shape, got ", given->size());
      for (Dim size : *given) input.sizes.push_back({size, size});
    }
  }

  static Dim NewSymbol(const UserInput& input) {
    if (input.record == nullptr) return Dim::Symbol(input.name, Range{});
    return InputShapes::Unnamed(input.name, input.sizes.size());
  }

  // Gives each size a number or a symbol. What else its record says becomes a guard.
  void NameSizes() {
    for (UserInput& input : inputs_) {
      for (size_t axis = 0; axis < input.recorded.size(); ++axis) {
        const std::string& formula = input.recorded[axis].formula;
        const std::optional<std::string> symbol = LoneSymbol(formula);
        if (axis == input.sizes.size()) {
          int64_t number = 0;
          Dim size = absl::SimpleAtoi(formula, &number) && input.record != nullptr
                         ? Dim(number)
                         : NewSymbol(input);
          Expect(number >= 0 || input.record == nullptr, "input '", input.name,
                 "' has a negative size");
          if (symbol && symbols_.contains(*symbol) && input.record != nullptr &&
              !IsInteger(symbols_[*symbol].declared)) {
            size = symbols_[*symbol].declared;
          }
          input.sizes.push_back({size, size});
        }
        if (symbol) symbols_.try_emplace(*symbol, input.sizes[axis]);
        const std::string size =
            absl::StrCat("L['", input.name, "']",
                         input.record == nullptr ? "" : absl::StrCat(".size()[", axis, "]"));
        guards_.push_back({absl::StrCat(size, " == ", formula),
                           absl::StrCat(size, " == ", symbol.value_or(formula))});
      }
    }
    for (const UserInput& input : inputs_) {
      for (size_t axis = 0; axis < input.recorded.size(); ++axis) {
        FindRoot(input.recorded[axis].formula, input.sizes[axis].declared);
      }
    }
    for (const std::string& guard : program_.guards) guards_.push_back({guard, guard});
  }

  // Whether it is an int that the user passes, which no axis can be declared as.
  static bool IsInteger(Dim size) { return !size.constant() && size.range().low < 0; }

  // In a derived size such as 2*s + 1, `s` need not be any axis.
  void FindRoot(const std::string& formula, Dim size) {
    const size_t start = formula.find("Symbol(");
    const std::optional<std::string> name =
        LoneSymbol(formula.substr(std::min(start, formula.size())));
    if (!name || symbols_.contains(*name)) return;
    auto at = [&](Dim root) {
      symbols_[*name] = {root, root};
      return op_.SizeOf(Evaluate(formula, &Size::declared));
    };
    const Dim offset = at(0);
    const Dim root = (size - offset) / Max(at(1) - offset, 1);
    symbols_[*name] = {root, root};
  }

  void Unify(bool defines) {
    Block scratch;
    const Builder::RegionScope scope(op_, scratch);
    field_ = &Size::simplified;
    for (const Guard& guard : guards_) {
      std::optional<Dim> difference;
      Explaining(guard, [&] { difference = EquationDifference(op_, guard.formula, *this); });
      // A symbol that the formula read from the run lives only in the scratch block.
      if (!difference ||
          !std::ranges::all_of(Symbols(*difference), [&](Dim s) { return IsAxis(s); })) {
        continue;
      }
      const std::optional<Solution> solution = Solve(*difference);
      if (solution && (defines || solution->is_plain())) Replace(*solution, solution->is_plain());
    }
  }

  bool IsAxis(Dim symbol) const {
    return std::ranges::any_of(inputs_, [&](const UserInput& input) {
      return input.record != nullptr &&
             std::ranges::count(input.sizes, symbol, &Size::declared) != 0;
    });
  }

  void Replace(const Solution& solution, bool in_signature) {
    auto replace = [&](Size& size) {
      if (in_signature) size.declared = solution.ApplyTo(size.declared);
      size.simplified = solution.ApplyTo(size.simplified);
    };
    for (UserInput& input : inputs_) std::ranges::for_each(input.sizes, replace);
    for (auto& [name, size] : symbols_) replace(size);
  }

  static Shape ShapeOf(const UserInput& input, Field field) {
    Shape shape;
    for (const Size& size : input.sizes) shape.push_back(size.*field);
    return shape;
  }

  static Type ParameterType(const UserInput& input) {
    if (input.record == nullptr) return {DType::kInt64};
    return {input.record->dtype, ShapeOf(input, &Size::declared)};
  }

  void ReadInteger(const UserInput& input) {
    op_.Add(primitive::Read{primitive::Read::Source::kScalar, input.sizes[0].declared},
            {input.parameter}, {});
  }

  Binding Bind(const UserInput& input) {
    if (input.record == nullptr) return Expr(input.sizes[0].simplified);
    const Value view = op_.Generate(input.record->dtype, ShapeOf(input, &Size::simplified),
                                    [&](const Index& at) { return input.parameter[at]; });
    return Tensor::Owning(view, input.record);
  }

  void RequireAll() {
    op_.set_origin(Origin("the inputs"));
    for (const auto& [formula, low, high] : program_.ranges) {
      // The graph itself asserts the ranges of sizes that come from data, which are u0, u1, ...
      if (formula.find('u') != formula.npos || !DependsOnInputs(formula)) continue;
      auto bound = [&](std::string_view relation, int64_t limit) {
        Require({absl::StrCat(formula, relation, limit),
                 absl::StrCat(Spell(formula), relation, limit)});
      };
      if (low > kGreatestIgnoredLowerBound) bound(" >= ", *low);
      if (high) bound(" <= ", *high);
    }
    for (const Guard& guard : guards_) Require(guard);
  }

  bool DependsOnInputs(const std::string& formula) try {
    Evaluate(formula, &Size::declared);
    return true;
  } catch (const ModelError&) {
    return false;
  }

  // The name of the first axis that is this symbol, which says more than "s77".
  std::string Spell(const std::string& formula) const {
    for (const UserInput& input : inputs_) {
      for (size_t axis = 0; axis < input.recorded.size() && input.record != nullptr; ++axis) {
        if (LoneSymbol(input.recorded[axis].formula) == formula) {
          return absl::StrCat("L['", input.name, "'].size()[", axis, "]");
        }
      }
    }
    return formula;
  }

  void Require(const Guard& guard) {
    Condition holds(true);
    Explaining(guard, [&] { holds = Truth(op_, Evaluate(guard.formula, &Size::declared)); });
    op_.Require(holds, "the export's guard `", guard.quoted, "` fails for the sizes ", mentioned_,
                "; export the model for such sizes, or compile it with --ignore-export-guards");
    if (const std::optional<Dim> known = Evaluate(guard.formula, &Size::simplified).size()) {
      facts_.Assume(Ne(*known, 0));
    }
  }

  static void Explaining(const Guard& guard, absl::FunctionRef<void()> step) try {
    step();
  } catch (const ModelError& error) {
    Refuse("cannot check the export's guard `", guard.quoted, "`: ", error.what(),
           "; --ignore-export-guards compiles the model without its guards");
  }

  Expr Evaluate(std::string_view formula, Field field) {
    field_ = field;
    mentioned_.clear();
    return EvaluateFormula(op_, formula, *this);
  }

  Dim Mention(const Size& size) {
    if (std::ranges::count(mentioned_, size.*field_) == 0) mentioned_.push_back(size.*field_);
    return size.*field_;
  }

  Expr Symbol(const std::string& name) override {
    Expect(symbols_.contains(name), "no input has the size '", name, "'");
    return Mention(symbols_.at(name));
  }

  Expr Input(const InputPath& path) override {
    const UserInput& input = Find(path);
    if (input.constant) return *input.constant;
    Expect(input.record == nullptr && input.sizes.size() == 1, "expected a number");
    return Mention(input.sizes[0]);
  }

  Dim InputSize(const InputPath& path, int axis) override {
    const UserInput& input = Find(path);
    return Mention(input.sizes[NormalizeAxis(axis, std::ssize(input.sizes))]);
  }

  Shape InputShape(const InputPath& path) override { return ShapeOf(Find(path), field_); }

  const UserInput& Find(const InputPath& path) const {
    Expect(!path.empty(), "expected the name of an input");
    // The tree of inputs does not tell that forward() took *args or **kwargs.
    const InputPath within(path.begin() + 1, path.end());
    if (size_t position = 0; path[0] == "flat_args" && within.size() == 1 &&
                             absl::SimpleAtoi(within[0], &position) && position < inputs_.size()) {
      return inputs_[position];
    }
    auto found =
        path.size() == 1 ? std::ranges::find(inputs_, path[0], &UserInput::name) : inputs_.end();
    if (found == inputs_.end()) found = std::ranges::find(inputs_, path, &UserInput::path);
    if (found == inputs_.end())
      found = std::ranges::find(inputs_, PlaceholderName(path), &UserInput::name);
    if (found == inputs_.end() && !within.empty())
      found = std::ranges::find(inputs_, within, &UserInput::path);
    Expect(found != inputs_.end(), "there is no input '", absl::StrJoin(path, "."), "'");
    return *found;
  }

  Builder& op_;
  const Program& program_;
  const ImportOptions& options_;
  Facts& facts_;
  std::vector<UserInput> inputs_;
  std::map<std::string, Size> symbols_;  // by the export's names
  std::vector<Guard> guards_;
  Field field_ = &Size::declared;  // that names in formulas stand for
  Shape mentioned_;                // by the last formula
};

}  // namespace

std::map<std::string, Binding> DeclareInputs(Builder& op, const Program& program,
                                             const ImportOptions& options, Graph& graph,
                                             Facts& facts) {
  return Signature(op, program, options, facts).Declare(graph);
}

}  // namespace limber::torch_import
