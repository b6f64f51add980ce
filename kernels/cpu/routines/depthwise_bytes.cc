#include "kernels/cpu/routines/depthwise.h"

namespace limber::cpu {

LIMBER_ENTRY(const abi::Launch* launch, const ConvolutionArguments* arguments, const Range* band) {
  depthwise::Run<uint8_t>(launch, *arguments, band);
}

}  // namespace limber::cpu
