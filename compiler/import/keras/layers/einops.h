#pragma once

#include "compiler/import/keras/layer_call.h"

namespace limber::keras_import {

// ops.rearrange, with a pattern such as "b t (h d) -> b h t d".
Tensors Rearrange(Builder& op, LayerCall& call);

}  // namespace limber::keras_import
