#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/import/keras/layer_config.h"
#include "compiler/import/keras/weights_file.h"
#include "compiler/import/options.h"

namespace limber::keras_import {

// Turns serialised layers into Layers, and gathers what stands in the way. It must outlive them.
class Loader {
 public:
  using Finder = const LayerKind* (*)(std::string_view name);

  using EntryReader = std::function<std::string(std::string_view name)>;

  Loader(Builder& op, Finder find, KerasVersion version, Variables variables,
         EntryReader read_entry, const ImportOptions& options)
      : op_(op),
        find_(find),
        version_(version),
        variables_(std::move(variables)),
        read_entry_(std::move(read_entry)),
        options_(options) {}

  Builder& op() const { return op_; }
  KerasVersion version() const { return version_; }
  const Variables& variables() const { return variables_; }
  // A file of the archive.
  std::string ReadEntry(std::string_view name) const { return read_entry_(name); }

  // `path` is the group in which the layer's variables should lie. The result may only be called
  // once ExpectNoProblems has passed.
  Layer Load(const Json& entry, const std::string& path);
  void Configure(const Json& entry, const std::string& path,
                 absl::FunctionRef<void(LayerConfig&)> configure);
  void ExpectNoProblems() const;

  // The current value of the session's state that is known by `path`.
  Value& State(const std::string& path, const std::string& name, const Type& type);
  // Once the graph has its inputs and outputs.
  void AddStates(Graph& graph) const;

 private:
  struct Holder {
    const Json* entry;
    std::string path;
  };
  struct KeptState {
    std::string name;
    Value parameter;
    Value current;
  };

  std::string LocateVariables(const Json& entry, const std::string& path);
  Layer Instrument(Layer layer, Origin origin, std::optional<DType> autocast);

  Builder& op_;
  Finder find_;
  KerasVersion version_;
  Variables variables_;
  EntryReader read_entry_;
  const ImportOptions& options_;
  std::multimap<std::string, Holder> holders_;                // by description
  std::map<std::string, std::vector<std::string>> problems_;  // with the layers that have each
  std::map<std::string, KeptState> states_;                   // by path
  int64_t layers_ = 0;
  int64_t calls_ = 0;
};

// Whether the serialised node is a keras.ops operation, as opposed to a layer.
bool IsOperation(const Json& entry);

}  // namespace limber::keras_import
