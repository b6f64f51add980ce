#pragma once

#include <memory>
#include <optional>

#include "compiler/backend.h"
#include "kernels/cpu/images.h"

namespace limber {

std::unique_ptr<Backend> NewCpuBackend(Precision precision,
                                       const std::optional<cpu::Emulation>& emulation = {});

}  // namespace limber
