#include "formats/npy_header.h"

#include <charconv>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace limber::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;
constexpr size_t kMaxAxes = 64;  // NumPy's own limit

// The header proper is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  std::optional<std::string_view> TakeString() {
    const char* quote = Take("'") ? "'" : Take("\"") ? "\"" : nullptr;
    const size_t end = quote != nullptr ? rest_.find(quote) : std::string_view::npos;
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view string = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return string;
  }

  std::optional<bool> TakeBool() {
    if (Take("True")) return true;
    if (Take("False")) return false;
    return std::nullopt;
  }

  std::optional<std::vector<int64_t>> TakeShape() {
    if (!Take("(")) return std::nullopt;
    std::vector<int64_t> shape;
    while (!Take(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc() || shape.size() > kMaxAxes) return std::nullopt;
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2 marked its long integers.
      if (!Take(",")) return Take(")") ? std::optional(shape) : std::nullopt;
    }
    return shape;
  }

 private:
  std::string_view rest_;
};

absl::StatusOr<NpyHeader> ParseLiteral(std::string_view text) {
  const absl::Status malformed = absl::InvalidArgumentError(absl::StrFormat(
      "the .npy header is malformed: %s", absl::StripAsciiWhitespace(text.substr(0, 200))));
  LiteralReader reader(text);
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<int64_t>> shape;
  if (!reader.Take("{")) return malformed;
  while (!reader.Take("}")) {
    const std::optional<std::string_view> key = reader.TakeString();
    if (!reader.Take(":")) return malformed;
    if (key == "descr") {
      if (reader.Take("[")) return absl::UnimplementedError("structured arrays are not supported");
      descr = reader.TakeString();
    } else if (key == "fortran_order") {
      fortran_order = reader.TakeBool();
    } else if (key == "shape") {
      shape = reader.TakeShape();
    } else {
      return malformed;
    }
    reader.Take(",");
  }
  if (!descr || !fortran_order || !shape) return malformed;
  return NpyHeader{std::string(*descr), *fortran_order, *std::move(shape)};
}

}  // namespace

absl::StatusOr<NpyHeader> ConsumeNpyHeader(std::string_view& file) {
  const absl::Status truncated = absl::InvalidArgumentError("the .npy header is truncated");
  if (!absl::ConsumePrefix(&file, kMagic)) return absl::InvalidArgumentError("not a .npy file");
  if (file.size() < 2) return truncated;
  const int version = static_cast<unsigned char>(file[0]);
  if (version < 1 || version > 3) {
    return absl::UnimplementedError(
        absl::StrFormat("expected .npy format version 1, 2 or 3, got %d", version));
  }
  file.remove_prefix(2);

  const size_t length_width = version == 1 ? 2 : 4;
  if (file.size() < length_width) return truncated;
  uint32_t length = 0;
  std::memcpy(&length, file.data(), length_width);
  file.remove_prefix(length_width);
  if (file.size() < length) return truncated;
  const std::string_view literal = file.substr(0, length);
  file.remove_prefix(length);
  return ParseLiteral(literal);
}

std::string FormatNpyHeader(const NpyHeader& header) {
  std::string literal =
      absl::StrFormat("{'descr': '%s', 'fortran_order': %s, 'shape': (%s%s), }", header.descr,
                      header.fortran_order ? "True" : "False", absl::StrJoin(header.shape, ", "),
                      header.shape.size() == 1 ? "," : "");
  const size_t unpadded = kMagic.size() + 4 + literal.size() + 1;
  literal.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(literal.size()),
                                     static_cast<char>(literal.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(version_and_length, 4), literal);
}

}  // namespace limber::formats
