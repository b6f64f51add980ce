#pragma once

#include "compiler/import/keras/layer_config.h"

// The tables of the files in this folder.
namespace limber::keras_import {

LayerKinds ActivationKinds();
LayerKinds ApplicationKinds();
LayerKinds AttentionKinds();
LayerKinds AugmentationKinds();
LayerKinds ConvolutionKinds();
LayerKinds CoreKinds();
LayerKinds EmbeddingKinds();
LayerKinds EncodingKinds();
LayerKinds ImageColorKinds();
LayerKinds ImageGeometryKinds();
LayerKinds MergingKinds();
LayerKinds NormalizationKinds();
LayerKinds PoolingKinds();
LayerKinds PreprocessingKinds();
LayerKinds RecurrentKinds();
LayerKinds RegularizationKinds();
LayerKinds ReshapingKinds();
LayerKinds SignalKinds();
LayerKinds WrapperKinds();

LayerKinds CreatingOperations();
LayerKinds ElementwiseOperations();
LayerKinds IndexingOperations();
LayerKinds JoiningOperations();
LayerKinds LinearAlgebraOperations();
LayerKinds LossOperations();
LayerKinds MovementOperations();
LayerKinds OrderingOperations();
LayerKinds ProductOperations();
LayerKinds ReducingOperations();

}  // namespace limber::keras_import
