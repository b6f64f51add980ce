#include "kernels/cpu/emulated_images.h"

#include <vector>

#include "absl/base/no_destructor.h"

namespace limber::cpu {

absl::Span<const NamedImage> EmulatedImages() {
  using std::string_view_literals::operator""sv;
  static constexpr NamedImage kImages[] = {
#include "kernels/cpu/emulated_images.inc"
  };
  static const absl::NoDestructor<std::vector<NamedImage>> all([] {
    std::vector<NamedImage> images(std::begin(kImages), std::end(kImages));
    for (const NamedImage& image : RoutineImages()) {
      if (image.instruction_set == kBaselineInstructionSet.name) images.push_back(image);
    }
    return images;
  }());
  return *all;
}

}  // namespace limber::cpu
