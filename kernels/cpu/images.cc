#include "kernels/cpu/images.h"

#include "kernels/cpu/image_table.h"

namespace limber::cpu {
namespace {

constexpr NamedImage kAvx2Images[] = {
#include "kernels/cpu/avx2_images.inc"
};

constexpr NamedImage kAvx512Images[] = {
#include "kernels/cpu/avx512_images.inc"
};

}  // namespace

absl::Span<const std::byte> RoutineImage(std::string_view name, InstructionSet set) {
  return FindImage(set == InstructionSet::kAvx512 ? kAvx512Images : kAvx2Images, name);
}

}  // namespace limber::cpu
