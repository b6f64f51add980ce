#pragma once

#include "compiler/import/keras/layer_config.h"

// The tables of the files in this folder.
namespace limber::keras_import {

LayerKinds ActivationKinds();
LayerKinds ApplicationKinds();
LayerKinds AttentionKinds();
LayerKinds ConvolutionKinds();
LayerKinds CoreKinds();
LayerKinds MergingKinds();
LayerKinds NormalizationKinds();
LayerKinds PoolingKinds();
LayerKinds PreprocessingKinds();
LayerKinds RecurrentKinds();
LayerKinds RegularizationKinds();
LayerKinds ReshapingKinds();
LayerKinds WrapperKinds();

LayerKinds ElementwiseOperations();
LayerKinds MovementOperations();
LayerKinds ReducingOperations();

}  // namespace limber::keras_import
