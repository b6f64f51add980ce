#include "compiler/import/keras/import.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/loader.h"
#include "compiler/import/keras/models.h"
#include "compiler/import/keras/signature.h"

namespace limber {
namespace keras_import {
namespace {

const std::map<std::string, LayerKinds>& Families() {
  static const auto* const families = new std::map<std::string, LayerKinds>{
      {"Activation", ActivationKinds()},
      {"Applications", ApplicationKinds()},
      {"Attention", AttentionKinds()},
      {"Augmentation", AugmentationKinds()},
      {"Convolution", ConvolutionKinds()},
      {"Core", CoreKinds()},
      {"Embedding", EmbeddingKinds()},
      {"Encoding", EncodingKinds()},
      {"Image color", ImageColorKinds()},
      {"Image geometry", ImageGeometryKinds()},
      {"Linear algebra", LinearAlgebraOperations()},
      {"Losses", LossOperations()},
      {"Merging", MergingKinds()},
      {"Models", ModelKinds()},
      {"Normalization", NormalizationKinds()},
      {"Operations on elements", ElementwiseOperations()},
      {"Operations that create", CreatingOperations()},
      {"Operations that index", IndexingOperations()},
      {"Operations that join and split", JoiningOperations()},
      {"Operations that move", MovementOperations()},
      {"Operations that multiply", ProductOperations()},
      {"Operations that order", OrderingOperations()},
      {"Operations that reduce", ReducingOperations()},
      {"Pooling", PoolingKinds()},
      {"Preprocessing", PreprocessingKinds()},
      {"Recurrent", RecurrentKinds()},
      {"Regularization", RegularizationKinds()},
      {"Reshaping", ReshapingKinds()},
      {"Signals", SignalKinds()},
      {"Wrappers", WrapperKinds()},
  };
  return *families;
}

const LayerKind* FindKind(std::string_view name) {
  for (const auto& [family, kinds] : Families()) {
    const auto found = std::ranges::find(kinds, name, &LayerKind::name);
    if (found != kinds.end()) return &*found;
  }
  return nullptr;
}

KerasVersion ReadVersion(std::string_view metadata) {
  const std::string text = Json::Parse(metadata)["keras_version"].text();
  const std::vector<std::string_view> parts = absl::StrSplit(text, '.');
  KerasVersion version;
  Expect(parts.size() >= 2 && absl::SimpleAtoi(parts[0], &version.major) &&
             absl::SimpleAtoi(parts[1], &version.minor) && version.major == 3,
         "it was written by Keras ", text, "; load the model in Keras 3, and save it again");
  return version;
}

Graph Import(const std::string& path, formats::ZipReader& archive, const ImportOptions& options) {
  auto read = [&](std::string_view name, auto parse) {
    try {
      const auto found = std::ranges::find(archive.names(), name);
      Expect(found != archive.names().end(),
             "it is missing; write the model with model.save('model.keras')");
      const auto contents = archive.Read(found - archive.names().begin());
      Expect(contents.ok(), contents.status().message());
      return parse(**contents);
    } catch (const ModelError& error) {
      Refuse("cannot read ", name, " in '", path, "': ", error.what());
    }
  };
  const Json config = read("config.json", Json::Parse);
  const KerasVersion version = read("metadata.json", ReadVersion);

  auto read_entry = [&](std::string_view name) {
    return read(name, [](std::string_view contents) { return std::string(contents); });
  };

  Graph graph;
  Builder op(graph.body);
  Loader loader(op, FindKind, version, read("model.weights.h5", ReadWeightsFile), read_entry,
                options);
  const Layer model = loader.Load(config, "");
  loader.ExpectNoProblems();

  const ModelPorts ports = PortsOf(config);
  for (const ModelPorts::Input& input : ports.inputs) graph.input_names.push_back(input.name);
  const Values inputs = DeclareInputs(ports, options.shapes);
  graph.body.parameters = inputs;
  LayerCall call = LayerCall::On({inputs.begin(), inputs.end()});
  for (const Tensor& output : model(op, call)) {
    Expect(static_cast<bool>(output.value()), "an output of the model is None");
    graph.body.results.push_back(output.value());
  }
  graph.output_names = NameOutputs(ports, graph.body.results.size());
  loader.AddStates(graph);
  return graph;
}

}  // namespace
}  // namespace keras_import

absl::StatusOr<Graph> ImportKeras(const std::string& path, formats::ZipReader& archive,
                                  const ImportOptions& options) {
  try {
    return keras_import::Import(path, archive, options);
  } catch (const std::runtime_error& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

Catalog KerasCatalog() {
  Catalog catalog;
  for (const auto& [family, kinds] : keras_import::Families()) {
    for (const keras_import::LayerKind& kind : kinds) catalog[family].insert(kind.name);
  }
  return catalog;
}

}  // namespace limber
