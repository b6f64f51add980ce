#include "formats/tensor_proto.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace limber::formats {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

onnx::TensorProto Declare(DType dtype, const std::vector<int64_t>& shape) {
  onnx::TensorProto proto;
  proto.set_data_type(static_cast<int>(dtype));
  proto.mutable_dims()->Assign(shape.begin(), shape.end());
  return proto;
}

template <typename Element>
std::vector<Element> Elements(const absl::StatusOr<Array>& array) {
  const auto* first = reinterpret_cast<const Element*>(array.value().bytes.data());
  return {first, first + array->element_count()};
}

std::string Refusal(const onnx::TensorProto& proto) {
  return std::string(DecodeTensorProto(proto).status().message());
}

TEST(TensorProto, PointsIntoRawData) {
  onnx::TensorProto proto = Declare(DType::kFloat32, {8});
  proto.set_raw_data(std::string(32, 'x'));
  EXPECT_EQ(static_cast<const void*>(DecodeTensorProto(proto)->bytes.data()),
            proto.raw_data().data());
}

TEST(TensorProto, AlignsExternalData) {
  alignas(8) const std::byte file[9] = {{}, std::byte{7}};
  const auto array = DecodeTensorProto(Declare(DType::kInt64, {}), {file + 1, 8}, nullptr);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(array->bytes.data()) % 8, 0);
  EXPECT_THAT(Elements<int64_t>(array), ElementsAre(7));
}

TEST(TensorProto, UnpacksAndPacksNarrowIntegers) {
  onnx::TensorProto proto = Declare(DType::kInt4, {3});
  proto.set_raw_data("\x7f\x08");
  EXPECT_THAT(Elements<int8_t>(DecodeTensorProto(proto)), ElementsAre(-1, 7, -8));
  EXPECT_EQ(EncodeTensorProto(*DecodeTensorProto(proto)).raw_data(), proto.raw_data());

  proto = Declare(DType::kUInt2, {5});
  proto.add_int32_data(0b11100100);
  proto.add_int32_data(0b10);
  EXPECT_THAT(Elements<uint8_t>(DecodeTensorProto(proto)), ElementsAre(0, 1, 2, 3, 2));
  EXPECT_EQ(*RawByteSize(proto), 2);
}

TEST(TensorProto, MakesBoolsZeroOrOne) {
  onnx::TensorProto proto = Declare(DType::kBool, {2});
  proto.add_int32_data(256);
  proto.add_int32_data(0);
  EXPECT_THAT(Elements<uint8_t>(DecodeTensorProto(proto)), ElementsAre(1, 0));
  proto.set_raw_data("\x01\xfe");
  EXPECT_THAT(Elements<uint8_t>(DecodeTensorProto(proto)), ElementsAre(1, 1));
}

TEST(TensorProto, ChecksEverySize) {
  EXPECT_EQ(Refusal(Declare(DType::kFloat32, {2})),
            "expected 2 entries of float_data for float32[2], got 0");
  EXPECT_THAT(Refusal(Declare(DType::kFloat32, {0, -1})), HasSubstr("negative"));
  EXPECT_THAT(Refusal(Declare(DType::kInt8, {1LL << 32, 1LL << 32})), HasSubstr("overflows"));
  EXPECT_EQ(Refusal(Declare(DType::kInt16, {3, 0})), "");

  onnx::TensorProto proto = Declare(DType::kFloat64, {1});
  proto.set_raw_data("1234");
  EXPECT_EQ(Refusal(proto), "expected 8 bytes of data for float64[1], got 4");
}

TEST(TensorProto, RefusesOtherTypesByName) {
  EXPECT_THAT(DTypeFromOnnx(onnx::TensorProto::COMPLEX64).status().message(),
              HasSubstr("complex64"));
  EXPECT_THAT(DTypeFromOnnx(99).status().message(), HasSubstr("99"));
}

}  // namespace
}  // namespace limber::formats
