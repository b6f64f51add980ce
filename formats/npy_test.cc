#include "formats/npy.h"

#include <string>

#include "formats/npy_header.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace limber::formats {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string NpyFile(const std::string& literal, const std::string& data = "") {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(literal.size()) + '\0' + literal +
         data;
}

std::string Refusal(const std::string& file) {
  return std::string(DecodeNpy(file, nullptr, DType::kFloat32).status().message());
}

TEST(Npy, PointsIntoAPlainFile) {
  const std::string file = FormatNpyHeader({"<f4", false, {2}}) + "12345678";
  const Array array = *DecodeNpy(file, nullptr, DType::kFloat32);
  EXPECT_EQ(static_cast<const void*>(array.bytes.data()), file.data() + file.size() - 8);
}

TEST(Npy, ReadsAnySpellingOfTheHeader) {
  const std::string file =
      NpyFile(R"({"shape":(1L,2L),"descr":"|u1","fortran_order":False})", "ab");
  const Array array = *DecodeNpy(file, nullptr, DType::kFloat32);
  EXPECT_EQ(array.dtype, DType::kUInt8);
  EXPECT_THAT(array.shape, ElementsAre(1, 2));
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string file = FormatNpyHeader({">f4", true, {2, 1}}) + "12345678";
  EXPECT_EQ(Refusal(file), "");
  for (size_t size = 0; size < file.size(); ++size) EXPECT_NE(Refusal(file.substr(0, size)), "");
}

TEST(Npy, RefusesImpossibleShapes) {
  EXPECT_THAT(Refusal(FormatNpyHeader({"<f4", false, {-1}})), HasSubstr("negative"));
  EXPECT_THAT(Refusal(FormatNpyHeader({"<f4", false, {1LL << 31, 1LL << 31}})),
              HasSubstr("overflows"));
  EXPECT_THAT(Refusal(FormatNpyHeader({"<f4", true, {1LL << 50}})), HasSubstr("got 0"));
}

TEST(Npy, RefusesMalformedHeaders) {
  for (const char* literal :
       {"", "{", "{}", "{'descr': '<f4", "{'descr': '<f4', 'shape': ()}", "{'other': 1}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1 2)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999999999999,)}"}) {
    EXPECT_THAT(Refusal(NpyFile(literal)), HasSubstr("malformed")) << literal;
  }
  EXPECT_THAT(Refusal(FormatNpyHeader({"", false, {}})), HasSubstr("unsupported type"));
}

}  // namespace
}  // namespace limber::formats
