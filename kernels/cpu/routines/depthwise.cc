#include "kernels/cpu/routines/depthwise.h"

namespace limber::cpu {

LIMBER_ENTRY(const abi::Launch* launch, const ConvolutionArguments* arguments, const Range* band) {
  depthwise::Run<float>(launch, *arguments, band);
}

}  // namespace limber::cpu
