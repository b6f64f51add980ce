#include "kernels/cpu/routines/depthwise.h"

namespace limber::cpu {

LIMBER_ENTRY(const abi::Launch* launch, const ConvolutionArguments* arguments) {
  depthwise::Run<uint8_t>(launch, *arguments);
}

}  // namespace limber::cpu
