#include <filesystem>
#include <string>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace limber {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class FilesTest : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  static std::string Read(const fs::path& path) {
    return std::string(MappedFile::Open(path).value()->text());
  }

  const fs::path folder_ = fs::path(::testing::TempDir()) / "files";
  const fs::path path_ = folder_ / "file";
};

TEST_F(FilesTest, AnAbandonedFileLeavesNoTrace) {
  ASSERT_TRUE(WriteFileAtomically(path_, "old").ok());
  ASSERT_TRUE(AtomicFile::Create(path_)->Append("new").ok());
  EXPECT_EQ(Read(path_), "old");
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(folder_)), 1);
}

TEST_F(FilesTest, AMappingKeepsWhatWasReplaced) {
  ASSERT_TRUE(WriteFileAtomically(path_, "old").ok());
  const auto mapped = MappedFile::Open(path_).value();
  ASSERT_TRUE(WriteFileAtomically(path_, "").ok());
  EXPECT_EQ(mapped->text(), "old");
  EXPECT_EQ(Read(path_), "");
}

TEST_F(FilesTest, WritesThroughASymbolicLink) {
  ASSERT_TRUE(WriteFileAtomically(path_, "old").ok());
  fs::create_symlink(path_, folder_ / "link");
  ASSERT_TRUE(WriteFileAtomically(folder_ / "link", "new").ok());
  EXPECT_EQ(Read(path_), "new");
}

TEST_F(FilesTest, ErrorsNameThePathAndTheCause) {
  EXPECT_THAT(MappedFile::Open(path_).status().message(), HasSubstr("file': No such file"));
  EXPECT_THAT(MappedFile::Open(folder_).status().message(), HasSubstr("files': Is a directory"));
  EXPECT_THAT(WriteFileAtomically(path_ / "x", "").message(), HasSubstr("x': No such file"));
  EXPECT_THAT(WriteFileAtomically(folder_, "").message(), HasSubstr("files': Is a directory"));
}

}  // namespace
}  // namespace limber
