#pragma once

#include <memory>

#include "compiler/backend.h"

namespace limber {

// What has no form on the GPU goes to the CPU's back end.
std::unique_ptr<Backend> NewCudaBackend(Precision precision);

}  // namespace limber
