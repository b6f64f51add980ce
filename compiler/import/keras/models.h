#pragma once

#include <string>
#include <vector>

#include "compiler/import/keras/layer_config.h"

// Sequential and Functional models, which are layers too.
namespace limber::keras_import {

LayerKinds ModelKinds();

// What a model takes and gives, in the order in which Keras flattens lists and dicts.
struct ModelPorts {
  struct Input {
    std::string name;
    DType dtype;
    const Json* shape;
  };
  std::vector<Input> inputs;
  // The layer behind each output. A Sequential has one, however many outputs that gives.
  std::vector<std::string> output_layers;
};

ModelPorts PortsOf(const Json& model);

}  // namespace limber::keras_import
