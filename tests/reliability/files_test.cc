#include <filesystem>
#include <fstream>
#include <random>

#include "gtest/gtest.h"
#include "tests/reliability/programs.h"

namespace limber {
namespace {

TEST(ReleasedFiles, OfEveryFormatVersionLoadAndRun) {
  for (uint32_t version = 1; version <= vm::kFormatVersion; ++version) {
    Session scorer(Program::Load(ReleasedPath("scorer", version)).value());
    EXPECT_EQ(RunScorer(scorer, {3, 0, 31}), absl::OkStatus());
    Session appender(Program::Load(ReleasedPath("appender", version)).value());
    for (const int64_t columns : {2, 40, 1})
      EXPECT_EQ(RunAppender(appender, columns), absl::OkStatus());
  }
}

// Changes one bit of a file for as long as it lives.
class Damage {
 public:
  Damage(const std::string& path, int64_t offset) : file_(path), offset_(offset) { Flip(); }
  ~Damage() { Flip(); }

 private:
  void Flip() {
    const int byte = file_.seekg(offset_).get();
    file_.seekp(offset_).put(static_cast<char>(byte ^ 1 << offset_ % 8)).flush();
  }

  std::fstream file_;
  int64_t offset_;
};

TEST(DamagedFiles, ACompiledModelIsRefusedWhicheverByteIsChangedOrMissing) {
  const std::string path = testing::TempDir() + "small.vmb";
  std::ofstream(path) << std::ifstream(ReleasedPath("appender")).rdbuf();
  ASSERT_TRUE(Program::Load(path).ok());
  for (int64_t offset = std::filesystem::file_size(path) - 1; offset >= 0; --offset) {
    const Damage damage(path, offset);
    ASSERT_FALSE(Program::Load(path).ok()) << offset;
  }
  for (int64_t size = std::filesystem::file_size(path) - 1; size >= 0; --size) {
    std::filesystem::resize_file(path, size);
    ASSERT_FALSE(Program::Load(path).ok()) << size;
  }
}

TEST(DamagedFiles, LargeWeightsAreCheckedEverywhere) {
  vm::ProgramImage image = vm::ReadProgramFile(ReleasedPath("scorer")).value();
  const std::vector<std::byte> weights(20 << 20);
  image.segments.push_back({weights});
  const std::string path = testing::TempDir() + "large.vmb";
  ASSERT_TRUE(vm::WriteProgramFile(image, path).ok());
  std::mt19937_64 random(0);
  for (int trial = 0; trial < 100; ++trial) {
    const Damage damage(path, static_cast<int64_t>(random() % std::filesystem::file_size(path)));
    EXPECT_EQ(Program::Load(path).status().code(), absl::StatusCode::kDataLoss);
  }
  EXPECT_TRUE(Program::Load(path).ok());
}

}  // namespace
}  // namespace limber
