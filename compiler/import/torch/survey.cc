#include "compiler/import/torch/survey.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "compiler/import/torch/dispatch.h"

namespace limber::torch_import {
namespace {

constexpr size_t kMaxPlacesListed = 5;

// Where each thing occurs, by its name and the advice for it.
using Findings = std::map<std::pair<std::string, std::string_view>, std::vector<std::string>>;

std::string Quoted(std::string_view name) { return absl::StrCat("'", name, "'"); }

// The operators that run_decompositions() turns into supported ones. tests/torch/advice_test.py
// checks each against PyTorch.
constexpr std::string_view kHelpedByDecomposition[] = {
    "aten._chunk_cat",
    "aten._euclidean_dist",
    "aten._pad_circular",
    "aten._prelu_kernel",
    "aten._scaled_dot_product_attention_math",
    "aten._scaled_dot_product_flash_attention_for_cpu",
    "aten._unsafe_index_put",
    "aten._unsafe_masked_index",
    "aten._weight_norm_interface",
    "aten.flatten_dense_tensors",
    "aten.gradient",
    "aten.linalg_tensorinv",
    "aten.linalg_tensorsolve",
    "aten.linalg_vander",
    "aten.log_sigmoid_forward",
    "aten.nll_loss2d",
    "aten.nll_loss_forward",
    "aten.resize_as_",
    "aten.vander"};

std::string_view AdviceFor(std::string_view target, bool is_on_complex) {
  if (target.starts_with("aten.") || target.starts_with("higher_order.")) {
    if (is_on_complex) return "compute it from the real and imaginary parts";
    return std::ranges::count(kHelpedByDecomposition, target) != 0
               ? "call run_decompositions() before saving"
               : "compute it with other operators, or outside the model";
  }
  return "a custom operator; write it with PyTorch's own operators, or give run_decompositions() a "
         "decomposition for it";
}

void Collect(const FxGraph& graph, Findings& findings) {
  for (const auto& [name, record] : graph.tensors) {
    if (record.unsupported.empty()) continue;
    findings[{record.unsupported, "use dense tensors of real numbers"}].push_back(Quoted(name));
  }
  for (const FxNode& node : graph.nodes) {
    const std::string place =
        node.outputs.empty() || node.outputs[0].empty() ? "a node" : Quoted(node.outputs[0]);
    if (std::ranges::count(kHigherOrder, node.target) == 0 &&
        DispatchOf(graph, node).row == nullptr) {
      // The likes of auto_functionalized wrap a custom operator, and name it first.
      const bool wraps =
          !node.arguments.empty() && node.arguments[0].second.text.starts_with("torch.ops.");
      const std::string name = wraps ? node.arguments[0].second.text : node.target;
      const bool is_on_complex = IsOnComplex(graph, node);
      findings[{name + (is_on_complex ? " on complex tensors" : ""),
                AdviceFor(name, is_on_complex)}]
          .push_back(place);
    }
    for (const auto& [name, argument] : node.arguments) {
      if (argument.graph != nullptr) Collect(*argument.graph, findings);
    }
  }
}

// For each value of a graph that lies in a stored tensor's memory, that tensor's target.
using Owners = std::map<std::string, std::string>;

// Returns the owners of the graph's outputs.
std::vector<std::string> FindWrites(const FxGraph& graph, Owners owners,
                                    std::set<std::string>& mutated) {
  for (const FxNode& node : graph.nodes) {
    std::vector<std::string> results;
    if (const std::optional<size_t> position = WrappedGraph(node)) {
      const FxGraph& inner = *node.arguments[*position].second.graph;
      Owners passed;
      for (size_t i = 0; i < inner.inputs.size() && *position + 1 + i < node.arguments.size();
           ++i) {
        passed[inner.inputs[i].text] = owners[node.arguments[*position + 1 + i].second.text];
      }
      results = FindWrites(inner, std::move(passed), mutated);
    } else if (const Dispatch dispatch = DispatchOf(graph, node); dispatch.is_view) {
      results.assign(node.outputs.size(), owners[node.arguments[0].second.text]);
    } else if (dispatch.destination != nullptr) {
      results = {owners[dispatch.destination->text]};
    }
    for (const Argument* written : WrittenArguments(graph, node))
      mutated.insert(owners[written->text]);
    results.resize(node.outputs.size());
    for (size_t i = 0; i < results.size(); ++i) owners[node.outputs[i]] = results[i];
  }
  std::vector<std::string> results;
  for (const Argument& output : graph.outputs) results.push_back(owners[output.text]);
  return results;
}

}  // namespace

std::string ListUnsupported(const Program& program) {
  Findings findings;
  Collect(program.graph, findings);
  auto add_ports = [&](const std::vector<Port>& ports, const std::vector<Argument>& values) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const auto stored = program.stored.find(ports[i].target);
      const TensorRecord* record = program.graph.FindTensor(values[i].text);
      if (ports[i].kind == Port::Kind::kUser && record != nullptr && record->is_complex) {
        findings[{"complex inputs and outputs", "pass torch.view_as_real of them"}].push_back(
            Quoted(values[i].text));
      }
      if (ports[i].kind == Port::Kind::kUnsupported) {
        findings[{ports[i].target, "export a forward pass over plain tensors"}].push_back(
            absl::StrCat("position ", i, " of the signature"));
      } else if (stored != program.stored.end() && stored->second.is_pickled) {
        findings[{"pickled tensor subclasses", "replace them with plain tensors before exporting"}]
            .push_back(Quoted(stored->first));
      }
    }
  };
  add_ports(program.inputs, program.graph.inputs);
  add_ports(program.outputs, program.graph.outputs);
  if (findings.empty()) return "";

  std::string text = "the model uses what is not supported:";
  for (const auto& [thing, places] : findings) {
    const auto listed = absl::MakeSpan(places).subspan(0, kMaxPlacesListed);
    absl::StrAppend(&text, "\n  ", thing.first, ", at ", absl::StrJoin(listed, ", "));
    if (listed.size() < places.size()) {
      absl::StrAppend(&text, " and ", places.size() - listed.size(), " more");
    }
    absl::StrAppend(&text, ": ", thing.second);
  }
  return text;
}

std::set<std::string> FindMutated(const Program& program) {
  Owners owners;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    owners[program.graph.inputs[i].text] = program.inputs[i].target;
  }
  std::set<std::string> mutated;
  FindWrites(program.graph, std::move(owners), mutated);
  for (const Port& port : program.outputs) {
    if (port.kind == Port::Kind::kStored) mutated.insert(port.target);
  }
  mutated.erase("");
  return mutated;
}

std::string Describe(const FxNode& node) {
  if (node.outputs.empty() || node.outputs[0].empty())
    return absl::StrCat("a node (", node.target, ")");
  return absl::StrCat("node '", node.outputs[0], "' (", node.target, ")");
}

}  // namespace limber::torch_import
