#include "tools/command_line.h"

#include <new>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace limber {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class CommandLineTest : public ::testing::Test {
 protected:
  int Run(std::vector<std::string> arguments) {
    const Command command{"tool",
                          "MODEL",
                          "Does things.",
                          {{"output", "FILE", "Where to write.", StoreIn(output_), 'o'},
                           {"shape", "SPEC", "May be repeated.", AppendTo(shapes_)},
                           {"quiet", "", "Say nothing.", SetTrue(quiet_)}}};
    arguments.insert(arguments.begin(), "tool");
    std::vector<char*> argv(arguments.size() + 1);
    for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
    ::testing::internal::CaptureStdout();
    ::testing::internal::CaptureStderr();
    const int status = RunCommand(
        command, static_cast<int>(arguments.size()), argv.data(), [&](const std::string& operand) {
          operand_ = operand;
          if (operand == "huge") throw std::bad_alloc();
          return operand == "bad" ? absl::NotFoundError("no \x1b[2J") : absl::OkStatus();
        });
    printed_ = ::testing::internal::GetCapturedStdout();
    errors_ = ::testing::internal::GetCapturedStderr();
    return status;
  }

  std::string operand_, output_, printed_, errors_;
  std::vector<std::string> shapes_;
  bool quiet_ = false;
};

TEST_F(CommandLineTest, TakesFlagsOnBothSidesOfTheOperand) {
  EXPECT_EQ(Run({"--shape", "x=1", "model", "-o", "out", "--shape=y=2", "--quiet"}), 0);
  EXPECT_EQ(operand_, "model");
  EXPECT_EQ(output_, "out");
  EXPECT_THAT(shapes_, ElementsAre("x=1", "y=2"));
  EXPECT_TRUE(quiet_);
}

TEST_F(CommandLineTest, TakesAnOperandThatLooksLikeAFlagAfterTwoDashes) {
  EXPECT_EQ(Run({"--", "--quiet"}), 0);
  EXPECT_EQ(operand_, "--quiet");
}

TEST_F(CommandLineTest, BadUsageIsStatusTwo) {
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{}, "expected one MODEL, got 0"},
      {{"a", "b"}, "expected one MODEL, got 2"},
      {{"a", "--loud"}, "unknown flag '--loud'"},
      {{"a", "-xo"}, "unknown flag '-xo'"},
      {{"a", "--output"}, "--output needs a value"},
      {{"a", "-o", "b", "-o", "c"}, "--output: it may be given only once"},
  };
  for (const auto& [arguments, message] : cases) {
    EXPECT_EQ(Run(arguments), 2) << message;
    EXPECT_THAT(errors_, HasSubstr(message));
  }
  EXPECT_EQ(operand_, "");
}

TEST_F(CommandLineTest, AFailureIsStatusOneWithItsMessageAsText) {
  EXPECT_EQ(Run({"bad"}), 1);
  EXPECT_EQ(errors_, "tool: no \\x1b[2J\n");
  EXPECT_EQ(Run({"huge"}), 1);
  EXPECT_EQ(errors_, "tool: out of memory\n");
}

TEST_F(CommandLineTest, HelpListsTheTable) {
  EXPECT_EQ(Run({"--help"}), 0);
  EXPECT_THAT(printed_, HasSubstr("  -o, --output FILE         Where to write.\n"));
  EXPECT_EQ(operand_, "");
}

}  // namespace
}  // namespace limber
