#include "tools/vmrun/verify.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "formats/data_set.h"
#include "nlohmann/json.hpp"
#include "tools/command_line.h"
#include "tools/vmrun/feed.h"
#include "tools/vmrun/values.h"

namespace limber::vmrun {
namespace {

namespace fs = std::filesystem;
using Outputs = absl::StatusOr<std::vector<OwnedValue>>;

// data.json lies beside the data sets, and may be missing.
absl::StatusOr<Tolerance> ReadTolerance(const fs::path& data_set) {
  const fs::path path = (data_set / ".." / "data.json").lexically_normal();
  const auto file = MappedFile::Open(path);
  Tolerance tolerance;
  if (absl::IsNotFound(file.status())) return tolerance;
  LIMBER_RETURN_IF_ERROR(file.status());
  try {
    const nlohmann::json settings = nlohmann::json::parse((*file)->text());
    tolerance.absolute = settings.value("atol", tolerance.absolute);
    if (settings.contains("rtol")) tolerance.relative = settings["rtol"].get<double>();
  } catch (const nlohmann::json::exception& error) {
    return absl::InvalidArgumentError(absl::StrCat("'", path.native(), "': ", error.what()));
  }
  return tolerance;
}

// A number counts only where it stands alone: the 3 of "float32" does not.
bool Mentions(std::string_view message, std::string_view word) {
  const bool is_number = word.find_first_not_of("-0123456789") == word.npos;
  for (size_t at = message.find(word); at != message.npos; at = message.find(word, at + 1)) {
    const char before = at > 0 ? message[at - 1] : ' ';
    const char after = at + word.size() < message.size() ? message[at + word.size()] : ' ';
    const bool alone = !absl::ascii_isalnum(before) && before != '_' && !absl::ascii_isdigit(after);
    if (!is_number || alone) return true;
  }
  return false;
}

absl::Status CheckRefusal(const Outputs& outputs, const fs::path& data_set,
                          std::string_view words) {
  if (outputs.ok()) return absl::UnknownError("expected a refusal, got a result");
  const std::string_view message = outputs.status().message();
  // The folder's name is no explanation, although it may hold the words.
  const std::string reason =
      absl::AsciiStrToLower(absl::StrReplaceAll(message, {{data_set.native(), ""}}));
  for (std::string_view line : absl::StrSplit(words, '\n', absl::SkipWhitespace())) {
    const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(line));
    if (!Mentions(reason, word)) {
      return absl::UnknownError(absl::StrCat("expected '", word, "' in the refusal: ", message));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOutputs(const Outputs& outputs, const fs::path& data_set,
                          const Program& program) {
  LIMBER_RETURN_IF_ERROR(outputs.status());
  LIMBER_ASSIGN_OR_RETURN(const Tolerance tolerance, ReadTolerance(data_set));
  LIMBER_ASSIGN_OR_RETURN(const formats::FoundValues expected,
                          formats::ReadDataSet(data_set, formats::Ports::OutputsOf(program)));
  for (size_t position = 0; position < expected.size(); ++position) {
    const std::string difference =
        expected[position] ? Difference((*outputs)[position], *expected[position], tolerance)
                           : absl::StrCat("there is no output_", position, ".pb to compare with");
    if (!difference.empty()) {
      return absl::UnknownError(
          absl::StrCat("output '", program.outputs()[position].name, "': ", difference));
    }
  }
  return absl::OkStatus();
}

Outputs RunDataSet(Runner& runner, const fs::path& data_set) {
  LIMBER_ASSIGN_OR_RETURN(const Feed feed, ReadDataSetFeed(runner.program(), data_set));
  return runner.Run(feed);
}

absl::Status Check(Runner& runner, const fs::path& data_set) {
  const Outputs outputs = RunDataSet(runner, data_set);
  const auto words = MappedFile::Open(data_set / "error.txt");
  if (absl::IsNotFound(words.status())) return CheckOutputs(outputs, data_set, runner.program());
  LIMBER_RETURN_IF_ERROR(words.status());
  return CheckRefusal(outputs, data_set, (*words)->text());
}

}  // namespace

absl::Status Verify(Runner& runner, const fs::path& folder) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<fs::path> data_sets, formats::FindDataSets(folder));
  int failures = 0;
  std::string first_failure;
  for (const fs::path& data_set : data_sets) {
    const absl::Status status = Check(runner, data_set);
    const std::string verdict =
        absl::StrCat(FolderName(data_set), ": ", status.ok() ? "ok" : "FAILED: ", status.message());
    absl::PrintF("%s\n", Printable(verdict));
    if (!status.ok() && failures++ == 0) first_failure = verdict;
  }
  if (failures == 0) return absl::OkStatus();
  return absl::UnknownError(absl::StrFormat("%d of %d data sets failed; the first is %s", failures,
                                            data_sets.size(), first_failure));
}

}  // namespace limber::vmrun
