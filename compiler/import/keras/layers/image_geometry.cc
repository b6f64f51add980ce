#include "compiler/import/keras/layers/families.h"
#include "compiler/import/keras/layers/shared.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/padding.h"
#include "compiler/ops/patches.h"
#include "compiler/ops/rearranging.h"
#include "compiler/ops/resize.h"

// Layers and operations that move an image's pixels. Images here are [batch, channel, y, x].
namespace limber::keras_import {
namespace {

// The size on axis `i` that gives the image the aspect ratio of `target`, if the other stays.
Dim SizeAtAspectRatio(Value x, const Shape& target, int i) {
  return x.dim(3 - i) * target[i] / target[1 - i];
}

// `size` must be within the image.
Value CropCentre(Builder& op, Value x, const Shape& size) {
  for (int i : {0, 1}) x = Narrow(op, x, i + 2, Max(x.dim(i + 2) - size[i], 0) / 2, size[i]);
  return x;
}

Value CropToAspectRatio(Builder& op, Value x, const Shape& target) {
  auto kept = [&](int i) { return Min(x.dim(i + 2), Max(SizeAtAspectRatio(x, target, i), 1)); };
  return CropCentre(op, x, {kept(0), kept(1)});
}

// Keras rounds each margin down, so the image may end up one pixel short of the ratio.
Value PadToAspectRatio(Builder& op, Value x, const Shape& target, double fill) {
  auto margin = [&](int i) { return Max(SizeAtAspectRatio(x, target, i) - x.dim(i + 2), 0) / 2; };
  const Shape margins = {0, 0, margin(0), margin(1)};
  return Pad(op, x, margins, margins, PadMode::kConstant, Cast(x.dtype(), fill));
}

Value ResizeImage(Builder& op, Value x, const Shape& size, const ResizeOptions& options) {
  return Resize(op, x, {ResizeTo(op, x, 2, size[0]), ResizeTo(op, x, 3, size[1])}, options);
}

ResizeOptions ReadResizeOptions(LayerConfig& config) {
  const bool antialiases = config.Bool("antialias", false);
  // Keras's backends do not agree on the other interpolations.
  const std::string_view name =
      antialiases ? config.OneOf("interpolation", {"bilinear", "nearest", "bicubic"})
                  : config.OneOf("interpolation", {"bilinear", "nearest"});
  if (name == "nearest") return {.rounding = ResizeOptions::Rounding::kHalfUp};
  return {.interpolation = name == "bicubic" ? Interpolation::kCubic : Interpolation::kLinear,
          .cubic_slope = -0.5,
          .antialias = antialiases,
          .exclude_outside = antialiases};
}

// An image of integers stays one.
Layer ResizeToSize(LayerConfig& config, const Shape& size) {
  const ImageFormat format(config, 2);
  const bool crops = config.Bool("crop_to_aspect_ratio", false);
  const bool pads = config.Bool("pad_to_aspect_ratio", false);
  config.OneOf("fill_mode", {"constant"});
  const double fill = config.Real("fill_value", 0);
  return DroppingMask([=, options = ReadResizeOptions(config)](Builder& op, Value image) {
    return format.Transformed(op, image, [&](Value x) {
      if (!IsFloat(x.dtype())) x = Convert(op, x, DType::kFloat32);
      if (crops) {
        x = CropToAspectRatio(op, x, size);
      } else if (pads) {
        x = PadToAspectRatio(op, x, size, fill);
      }
      const DType dtype = image.dtype();
      const Value y = ResizeImage(op, x, size, options);
      return IsFloat(dtype) ? y : Map(op, y, [&](Expr e) { return FromBlend(dtype, e); }, dtype);
    });
  });
}

Shape ReadImageSize(LayerConfig& config) {
  config.IgnoreTrainingArgument();
  config.Ignore({"bounding_box_format"});
  return {config.Positive("height"), config.Positive("width")};
}

Layer Resizing(LayerConfig& config) { return ResizeToSize(config, ReadImageSize(config)); }

Layer ResizeOperation(LayerConfig& config) {
  return ResizeToSize(config, ToShape(config.Tuple("size", 2)));
}

// An image that is too small is cropped to the aspect ratio, and enlarged.
Layer CenterCrop(LayerConfig& config) {
  const ImageFormat format(config, 2);
  const Shape size = ReadImageSize(config);
  return DroppingMask([=, dtype = config.dtype()](Builder& op, Value image) {
    return format.Transformed(op, As(op, image, dtype), [&](Value x) {
      return op.If(
          x.dim(2) >= size[0] && x.dim(3) >= size[1],
          [&] { return Values{CropCentre(op, x, size)}; },
          [&] {
            return Values{ResizeImage(op, CropToAspectRatio(op, x, size), size,
                                      {.interpolation = Interpolation::kLinear})};
          })[0];
    });
  });
}

// On each axis, two of the two margins and the target size are given.
Layer ChangeMargins(LayerConfig& config, std::string_view suffix, int64_t growth) {
  struct Margins {
    std::optional<Dim> before, after, target;
  };
  auto read = [&](std::string_view first, std::string_view second = "") {
    const std::string key = absl::StrCat(first, second);
    return config.Has(key) ? std::optional<Dim>(config.Int(key)) : std::nullopt;
  };
  const std::vector<Margins> axes = {
      {read("top", suffix), read("bottom", suffix), read("target_height")},
      {read("left", suffix), read("right", suffix), read("target_width")}};
  return DroppingMask([=, format = ImageFormat(config, 2)](Builder& op, Value image) {
    return format.Transformed(op, image, [&](Value x) {
      Shape before = {0, 0};
      Shape after = {0, 0};
      for (const Margins& given : axes) {
        Expect(given.target ? given.before || given.after : given.before && given.after,
               "expected two of the margins and the target size on each axis");
        const Dim total = growth * (given.target.value_or(0) - x.dim(before.rank()));
        const Dim first = given.before.value_or(total - given.after.value_or(0));
        const Dim second = given.after.value_or(total - first);
        op.Require(first >= 0 && second >= 0, "the target size leaves margins of ", first, " and ",
                   second, " around an image of ", image.shape());
        before.push_back(growth * first);
        after.push_back(growth * second);
      }
      return Pad(op, x, before, after);
    });
  });
}

// The channels of the result are the taps, and within those the image's channels.
Layer ExtractPatches(LayerConfig& config) {
  Axes size = config.Ints("size");
  if (size.rank() == 1) size.push_back(size[0]);
  const ImageFormat format(config, size.rank());
  WindowOptions options = ReadWindow(config, size);
  if (!config.Has("strides")) options.strides = size;
  return DroppingMask([=](Builder& op, Value image) {
    return format.Transformed(op, image, [&](Value x) {
      const Window window = Window::Over(op, SpatialShape(x), ToShape(size), options);
      return Reshape(op, MoveAxis(op, Patches(op, x, window), 1, 1 + size.rank()),
                     Shape{x.dim(0), Product(window.kernel()) * x.dim(1)}.Then(window.windows()));
    });
  });
}

// Keras orders the channels of a block in one way for each format.
template <Value (*Rearrange)(Builder&, Value, int64_t, BlockOrder)>
Layer Blocks(LayerConfig& config) {
  const ImageFormat format(config, 2);
  const BlockOrder order =
      format.is_channels_last() ? BlockOrder::kBlockMajor : BlockOrder::kChannelMajor;
  return DroppingMask([=, block = config.Positive("block_size")](Builder& op, Value image) {
    return format.Transformed(op, image, [&](Value x) { return Rearrange(op, x, block, order); });
  });
}

// The settings `fill_mode` and `fill_value`, for reading between and beyond pixels.
class Sampler {
 public:
  Sampler(LayerConfig& config, bool blends)
      : interpolation_(blends ? Interpolation::kLinear : Interpolation::kNearest),
        fill_(config.Real("fill_value", 0)) {
    const std::string_view mode =
        config.OneOf("fill_mode", {"constant", "nearest", "mirror", "reflect"});
    if (mode == "nearest") border_ = Border::kRepeat;
    if (mode == "mirror") border_ = Border::kMirrorAtCentre;
    if (mode == "reflect") border_ = Border::kMirrorAtEdge;
  }

  // image[leading..., coordinates...]
  Expr At(Value image, const Index& leading, const Index& coordinates) const {
    const DType real = BlendType(image.dtype());
    std::vector<Taps> taps;
    Expr share_inside = Cast(real, 1);
    for (Expr coordinate : coordinates) {
      const Dim size = image.dim(leading.rank() + std::ssize(taps));
      taps.push_back(TapsAround(Cast(real, coordinate), size, interpolation_, border_));
      Expr share = Cast(real, 0);
      for (const Tap& tap : taps.back()) {
        share = share + Select(tap.counts, Cast(real, tap.weight), 0);
      }
      share_inside = share_inside * share;
    }
    Expr blend = Cast(real, Interpolate(image, leading, taps));
    if (border_ == Border::kZeros && fill_ != 0) blend = blend + (1 - share_inside) * fill_;
    return FromBlend(image.dtype(), blend);
  }

 private:
  Interpolation interpolation_;
  Border border_ = Border::kZeros;
  double fill_;
};

Layer AffineTransform(LayerConfig& config) {
  const ImageFormat format(config, 2);
  const Sampler sampler(config,
                        config.OneOf("interpolation", {"bilinear", "nearest"}) == "bilinear");
  return [=](Builder& op, LayerCall& call) {
    const Value given = As(op, call.tensor(1, "transform").value(), DType::kFloat32);
    return Tensors{format.Transformed(op, call.input().value(), [&](Value x) {
      const Shape rows = {x.dim(0), 8};
      RequireBroadcastsTo(op, given, rows);
      RequireSampleable(op, x, x.count());
      const Value image = WithAdjacentChannels(op, x);
      return GenerateByPixel(op, x.dtype(), x.shape(), [&](const Index& at) {
        auto term = [&](int i) { return Broadcasted(given, rows, {at[0], i}); };
        auto row = [&](int first) {
          return term(first) * Cast(DType::kFloat32, at[3]) +
                 term(first + 1) * Cast(DType::kFloat32, at[2]) + term(first + 2);
        };
        // Keras's backends do not agree on what the last two mean.
        return If(Eq(term(6), 0) && Eq(term(7), 0),
                  sampler.At(image, at.Before(2), {row(3), row(0)}),
                  op.Fault(x.dtype(), "expected an affine transform, which ends in two zeros"));
      });
    })};
  };
}

Layer MapCoordinates(LayerConfig& config) {
  const int64_t order = config.Int("order");
  Expect(order == 0 || order == 1, "expected an order of 0 or 1, got ", order);
  return [sampler = Sampler(config, order == 1)](Builder& op, LayerCall& call) {
    const Value x = Promote(op, {call.input()})[0];
    const Value coordinates = call.tensor(1, "coordinates").value();
    op.Require(Eq(coordinates.dim(0), x.rank()), "expected a coordinate for each axis of ",
               x.shape(), ", got ", coordinates.shape());
    const Shape shape = coordinates.shape().From(1);
    const Value image = Unsqueeze(op, x, {0, 1});
    RequireSampleable(op, image, Product(shape));
    return Tensors{op.Generate(x.dtype(), shape, [&](const Index& at) {
      Index place;
      for (int axis = 0; axis < x.rank(); ++axis)
        place.push_back(coordinates[at.Inserting(0, axis)]);
      return sampler.At(image, {0, 0}, place);
    })};
  };
}

}  // namespace

LayerKinds ImageGeometryKinds() {
  return {
      {"CenterCrop", CenterCrop},
      {"Resizing", Resizing},
      {"ops.AffineTransform", AffineTransform},
      {"ops.CropImages",
       [](LayerConfig& config) { return ChangeMargins(config, "_cropping", -1); }},
      {"ops.DepthToSpace", Blocks<DepthToSpace>},
      {"ops.ExtractPatches", ExtractPatches},
      {"ops.MapCoordinates", MapCoordinates},
      {"ops.PadImages", [](LayerConfig& config) { return ChangeMargins(config, "_padding", 1); }},
      {"ops.Resize", ResizeOperation},
      {"ops.SpaceToDepth", Blocks<SpaceToDepth>},
  };
}

}  // namespace limber::keras_import
