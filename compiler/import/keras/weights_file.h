#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "compiler/ir/value.h"

namespace limber::keras_import {

// Constants by their paths, such as "layers/dense/vars/0".
using Variables = std::map<std::string, Value, std::less<>>;

// The layers' variables in the HDF5 file whose bytes are `image`. Nothing else is opened or loaded:
// links, data that lies elsewhere and filters are refused.
Variables ReadWeightsFile(std::string_view image);

}  // namespace limber::keras_import
