#include "compiler/import/onnx/import.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "compiler/import/onnx/model_file.h"
#include "compiler/import/onnx/plan.h"
#include "compiler/import/onnx/signature.h"
#include "compiler/import/onnx/tensor_reader.h"
#include "compiler/import/onnx/unsupported.h"
#include "compiler/import/onnx/walker.h"

namespace limber {

absl::StatusOr<Graph> ImportOnnx(const std::string& path, const ImportOptions& options) {
  using namespace onnx_import;  // NOLINT(google-build-using-namespace)
  LIMBER_ASSIGN_OR_RETURN(const auto model, ReadModelFile(path));
  // These only count if the import fails: they may all lie in branches that are never taken.
  std::string unsupported;
  try {
    const Plan plan = MakePlan(*model);
    unsupported = ListUnsupportedOperators(plan.main);

    Graph graph;
    for (const onnx::ValueInfoProto* input : plan.main.declared_inputs) {
      graph.input_names.emplace_back(input->name());
    }
    graph.body.parameters = DeclareInputs(plan.main.declared_inputs, options.shapes);

    Builder op(graph.body);
    TensorReader tensors(model, path);
    const Values results =
        Walker(plan, op, tensors, options).Import(plan.main, graph.body.parameters);
    for (const onnx::ValueInfoProto& output : model->graph().output()) {
      graph.body.results.push_back(DeclareOutput(op, output, results[graph.output_names.size()]));
      graph.output_names.push_back(output.name());
    }
    return graph;
  } catch (const UnsupportedOperator&) {
    return absl::UnimplementedError(unsupported);
  } catch (const std::runtime_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(error.what(), unsupported.empty() ? "" : "\n", unsupported));
  }
}

}  // namespace limber
