#include "kernels/cpu/images.h"

#include "absl/strings/str_cat.h"

namespace limber::cpu {
namespace {

using std::string_view_literals::operator""sv;

constexpr NamedImage kImages[] = {
#include "kernels/cpu/native_images.inc"
};

}  // namespace

absl::Span<const NamedImage> RoutineImages() { return kImages; }

std::string TiledName(std::string_view routine, DType left, DType right) {
  if (left == DType::kFloat32 && right == left) return std::string(routine);
  return absl::StrCat(routine, "_", Info(left).short_name, "_", Info(right).short_name);
}

const NamedImage* FindImage(std::string_view routine, const InstructionSet& set,
                            absl::Span<const NamedImage> images) {
  for (const std::string_view name : {set.name, set.base}) {
    for (const NamedImage& image : images) {
      if (image.routine == routine && image.instruction_set == name) return &image;
    }
  }
  return nullptr;
}

}  // namespace limber::cpu
