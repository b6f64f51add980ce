#include "compiler/import/onnx/import.h"

#include <algorithm>
#include <stdexcept>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/import/onnx/model_file.h"
#include "compiler/import/onnx/plan.h"
#include "compiler/import/onnx/signature.h"
#include "compiler/import/onnx/tensor_reader.h"
#include "compiler/import/onnx/unblock_channels.h"
#include "compiler/import/onnx/unsupported.h"
#include "compiler/import/onnx/walker.h"

namespace limber {
namespace {

using namespace onnx_import;  // NOLINT(google-build-using-namespace)

size_t CountSymbols(const Values& parameters) {
  absl::flat_hash_set<Dim> sizes;
  for (Value parameter : parameters)
    sizes.insert(parameter.type().shape.begin(), parameter.type().shape.end());
  return sizes.size();
}

// A windowed KV cache takes its size from the caller's buffer. As state it has none and starts
// empty, so it grows as the others do, with the same results.
void LetKeptWindowsGrow(Plan& plan, const ImportOptions& options) {
  for (Step& step : plan.main.steps) {
    const onnx::NodeProto& node = *step.node;
    if (node.op_type() != "GroupQueryAttention" || node.output_size() < 2 ||
        !options.becomes_state(node.output(1)))
      continue;
    std::erase_if(step.attributes, [](const Step::Attribute& attribute) {
      return attribute.name == "sliding_window_cache";
    });
  }
}

class Importer {
 public:
  Importer(const std::shared_ptr<const onnx::ModelProto>& model, Plan& plan,
           const std::string& path, const ImportOptions& options)
      : model_(*model),
        plan_(plan),
        options_(options),
        description_(std::make_shared<Description>(Describe(*model))),
        tensors_(model, path, options) {
    tensors_.ReportDataFiles(model->graph());
    UnblockChannels(plan, tensors_);
    if (options.becomes_state) LetKeptWindowsGrow(plan, options);
  }

  // Real files give one name to axes that differ, but it is with equal sizes that most can be
  // proved. So a model is imported both ways, and whichever fails is done without.
  Graph Import() {
    Values equal = Declare(SharedNames::kMeanEqual);
    Values free = Declare(SharedNames::kMeanNothing);
    if (CountSymbols(equal) == CountSymbols(free)) return ImportWith(std::move(equal));
    std::unique_ptr<Graph> general;
    try {
      general = std::make_unique<Graph>(ImportWith(std::move(free)));
    } catch (const std::runtime_error&) {
    } catch (const UnsupportedOperator&) {
    }
    try {
      Graph graph = ImportWith(std::move(equal));
      graph.general = std::move(general);
      return graph;
    } catch (const std::runtime_error&) {
      if (general == nullptr) throw;
      return std::move(*general);
    }
  }

 private:
  Values Declare(SharedNames shared_names) const {
    return DeclareInputs(plan_.main.declared_inputs, *description_, options_, shared_names);
  }

  Graph ImportWith(Values parameters) {
    Graph graph{.description = description_};
    for (const onnx::ValueInfoProto* input : plan_.main.declared_inputs) {
      graph.input_names.emplace_back(input->name());
    }
    graph.body.parameters = std::move(parameters);
    Builder op(graph.body);
    const Values results =
        std::ranges::any_of(graph.body.parameters, LacksRank)
            ? Placeholders(op)
            : Walker(plan_, op, tensors_, options_).Import(plan_.main, graph.body.parameters);
    for (const onnx::ValueInfoProto& output : model_.graph().output()) {
      graph.body.results.push_back(DeclareOutput(op, output, results[graph.output_names.size()]));
      graph.output_names.push_back(output.name());
    }
    return graph;
  }

  Values Placeholders(Builder& op) const {
    op.set_origin(Origin("the model"));
    op.Add(primitive::Require{Condition(false),
                              Message<Dim>::Of("it was compiled without the rank of an input")},
           {}, {});
    Values results;
    for (const onnx::ValueInfoProto& output : model_.graph().output())
      results.push_back(Placeholder(op, output, *description_));
    return results;
  }

  const onnx::ModelProto& model_;
  const Plan& plan_;
  const ImportOptions& options_;
  const std::shared_ptr<const Description> description_;
  TensorReader tensors_;
};

}  // namespace

absl::StatusOr<Graph> ImportOnnx(const std::string& path, const ImportOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(const auto model, ReadModelFile(path));
  // These only count if the import fails: they may all lie in branches that are never taken.
  std::string unsupported;
  try {
    Plan plan = MakePlan(*model);
    unsupported = ListUnsupportedOperators(plan.main);
    return Importer(model, plan, path, options).Import();
  } catch (const UnsupportedOperator&) {
    return absl::UnimplementedError(unsupported);
  } catch (const std::runtime_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(error.what(), unsupported.empty() ? "" : "\n", unsupported));
  }
}

}  // namespace limber
