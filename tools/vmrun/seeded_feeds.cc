#include "tools/vmrun/seeded_feeds.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/float_format.h"
#include "base/status_macros.h"

namespace limber::vmrun {
namespace {

constexpr int kSequenceLength = 2;

void AddOnce(std::vector<std::string>& list, std::string item) {
  if (std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

// vmc names the unnamed axes of tensors this way too, but not those of sequences.
std::string AxisName(const Port& port, size_t axis) {
  const std::string& name = port.axes[axis].name;
  return name.empty() ? absl::StrCat(port.name, ".dim", axis) : name;
}

absl::Status CheckNames(const Program& program, absl::Span<const DimSizes> dims) {
  std::vector<std::string> names;
  for (const Port& port : program.inputs()) {
    for (size_t axis = 0; axis < port.axes.size(); ++axis) {
      if (port.axes[axis].size < 0) AddOnce(names, AxisName(port, axis));
    }
  }
  for (const DimSizes& dim : dims) {
    if (dim.name.empty() || std::ranges::count(names, dim.name) > 0) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "--dim: the model has no dynamic size '%s'; it has %s", dim.name,
        names.empty() ? "none" : absl::StrCat("'", absl::StrJoin(names, "', '"), "'")));
  }
  return absl::OkStatus();
}

class FeedMaker {
 public:
  FeedMaker(absl::Span<const DimSizes> dims, size_t index, int64_t memory_limit)
      : dims_(dims), index_(index), bytes_left_(memory_limit) {}

  absl::StatusOr<Feed> Make(const Program& program) {
    Feed feed;
    for (const Port& port : program.inputs()) {
      absl::StatusOr<OwnedValue> value = MakeValue(port);
      if (!value.ok()) {
        return absl::Status(value.status().code(),
                            absl::StrCat("input '", port.name, "': ", value.status().message()));
      }
      feed.inputs.push_back(*std::move(value));
    }
    feed.label = chosen_.empty() ? "the model's fixed sizes" : absl::StrJoin(chosen_, " ");
    return feed;
  }

 private:
  int64_t SizeOf(const std::string& name) {
    auto dim = std::ranges::find(dims_, name, &DimSizes::name);
    if (dim == dims_.end()) dim = std::ranges::find(dims_, "", &DimSizes::name);
    const int64_t size = dim == dims_.end() ? 1 : dim->sizes[index_ % dim->sizes.size()];
    AddOnce(chosen_, absl::StrCat(name, "=", size));
    return size;
  }

  absl::StatusOr<OwnedValue> MakeValue(const Port& port) {
    if (!port.has_rank) {
      return absl::InvalidArgumentError("the model does not state its rank; give it with --input");
    }
    std::vector<int64_t> shape(port.axes.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      shape[axis] = port.axes[axis].size >= 0 ? port.axes[axis].size : SizeOf(AxisName(port, axis));
    }
    if (!port.is_sequence) return MakeTensor(port.dtype, shape);
    Sequence sequence;
    while (sequence.size() < kSequenceLength) {
      LIMBER_ASSIGN_OR_RETURN(Tensor element, MakeTensor(port.dtype, shape));
      sequence.push_back(std::move(element));
    }
    return sequence;
  }

  // Floats lie between 0 and 1 and the rest are 0 or 1, which is valid for a mask, a token type and
  // nearly every index.
  absl::StatusOr<Tensor> MakeTensor(DType dtype, absl::Span<const int64_t> shape) {
    LIMBER_ASSIGN_OR_RETURN(const int64_t bytes, TensorByteSize(dtype, shape));
    if (bytes > bytes_left_) {
      return absl::ResourceExhaustedError(
          absl::StrCat(DescribeTensor(dtype, shape), " does not fit in memory"));
    }
    bytes_left_ -= bytes;
    LIMBER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
    for (int64_t at = 0; at < bytes; at += ByteSize(dtype)) {
      const double uniform = static_cast<double>(random_()) * 0x1p-32;
      const uint64_t bits = IsFloat(dtype) ? EncodeFloat(dtype, uniform) : uniform < 0.5 ? 0 : 1;
      std::memcpy(static_cast<char*>(tensor.data()) + at, &bits, ByteSize(dtype));
    }
    if (dtype != DType::kString) return tensor;
    return Tensor(dtype, shape, tensor.data(), tensor.owner(), Device::kCpu,
                  std::make_shared<Strings>(Strings{"0", "1"}));
  }

  absl::Span<const DimSizes> dims_;
  size_t index_;
  int64_t bytes_left_;
  std::vector<std::string> chosen_;
  std::mt19937 random_;
};

}  // namespace

absl::Status ParseDim(std::string_view text, std::vector<DimSizes>& dims) {
  const size_t split = text.rfind('=');
  DimSizes dim{split == text.npos ? "" : std::string(text.substr(0, split))};
  for (std::string_view number : absl::StrSplit(text.substr(split + 1), ',')) {
    int64_t& size = dim.sizes.emplace_back();
    if (!absl::SimpleAtoi(number, &size) || size < 0) {
      return absl::InvalidArgumentError(
          absl::StrFormat("expected NAME=N with N a size of 0 or more, got '%s'", text));
    }
  }
  for (const DimSizes& other : dims) {
    if (other.name == dim.name) {
      return absl::InvalidArgumentError(absl::StrFormat("'%s' sets the same size again", text));
    }
    if (other.sizes.size() > 1 && dim.sizes.size() > 1 && other.sizes.size() != dim.sizes.size()) {
      return absl::InvalidArgumentError(
          absl::StrFormat("expected 1 or %d sizes, got '%s'", other.sizes.size(), text));
    }
  }
  dims.push_back(std::move(dim));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Feed>> MakeSeededFeeds(const Program& program,
                                                  absl::Span<const DimSizes> dims,
                                                  int64_t memory_limit) {
  LIMBER_RETURN_IF_ERROR(CheckNames(program, dims));
  size_t count = 1;
  for (const DimSizes& dim : dims) count = std::max(count, dim.sizes.size());
  std::vector<Feed> feeds(count);
  for (size_t index = 0; index < count; ++index) {
    FeedMaker maker(dims, index, memory_limit / static_cast<int64_t>(count));
    LIMBER_ASSIGN_OR_RETURN(feeds[index], maker.Make(program));
  }
  return feeds;
}

}  // namespace limber::vmrun
