#include "tools/vmrun/feed.h"

#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/paths.h"
#include "base/status_macros.h"
#include "formats/data_set.h"
#include "tools/command_line.h"

namespace limber::vmrun {
namespace {

namespace fs = std::filesystem;
using formats::FoundValues;
using formats::Ports;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// What one --input flag names.
struct Source {
  fs::path path;
  std::optional<size_t> position;  // of the one input that the file holds
  bool is_folder = false;
};

// A name and a path may both hold '=', so the model's names and the files that exist decide where
// NAME=FILE splits.
absl::StatusOr<Source> Resolve(const Ports& ports, const std::string& argument) {
  std::optional<Source> named;
  for (size_t split = argument.find('='); split != std::string::npos;
       split = argument.find('=', split + 1)) {
    const absl::StatusOr<size_t> position = ports.Find(argument.substr(0, split));
    if (!position.ok()) continue;
    named = {argument.substr(split + 1), *position};
    if (Exists(named->path)) return *named;
  }
  if (const size_t split = argument.find('='); split != std::string::npos && !Exists(argument)) {
    if (named) return *named;
    return ports.Find(argument.substr(0, split)).status();
  }

  const fs::path path = argument;
  if (HasExtension(path, ".npz")) return Source{path};
  if (!HasExtension(path, ".npy") && !HasExtension(path, ".pb")) {
    return Source{.path = path, .is_folder = true};
  }
  if (ports.list.size() == 1) return Source{path, 0};
  return UsageError(absl::StrFormat("the model has %d inputs, so write --input NAME=%s",
                                    ports.list.size(), argument));
}

absl::StatusOr<FoundValues> Read(const Ports& ports, const Source& source) {
  if (source.is_folder) return formats::ReadDataSet(source.path, ports);
  if (!source.position) return formats::ReadNpzValues(source.path, ports);
  FoundValues values(ports.list.size());
  LIMBER_ASSIGN_OR_RETURN(values[*source.position],
                          formats::ReadValueFile(source.path, ports, *source.position));
  return values;
}

absl::StatusOr<Feed> Merge(const Ports& ports, absl::Span<const Source> sources,
                           std::string label) {
  Feed feed{std::move(label), std::vector<OwnedValue>(ports.list.size())};
  std::vector<bool> given(ports.list.size());
  for (const Source& source : sources) {
    LIMBER_ASSIGN_OR_RETURN(FoundValues found, Read(ports, source));
    feed.files.push_back(source.path);
    for (size_t position = 0; position < found.size(); ++position) {
      if (!found[position]) continue;
      if (given[position]) {
        return absl::InvalidArgumentError(
            absl::StrCat("input '", ports.list[position].name, "' is given twice"));
      }
      given[position] = true;
      feed.inputs[position] = *std::move(found[position]);
    }
  }
  return feed;
}

}  // namespace

absl::StatusOr<std::vector<Feed>> ReadFeeds(const Program& program,
                                            absl::Span<const std::string> arguments) {
  const Ports ports = Ports::InputsOf(program);
  std::vector<Source> sources;
  for (const std::string& argument : arguments) {
    LIMBER_ASSIGN_OR_RETURN(sources.emplace_back(), Resolve(ports, argument));
  }

  std::vector<Feed> feeds;
  if (sources.size() == 1 && sources[0].is_folder) {
    LIMBER_ASSIGN_OR_RETURN(const auto data_sets, formats::FindDataSets(sources[0].path));
    for (const fs::path& data_set : data_sets) {
      LIMBER_ASSIGN_OR_RETURN(feeds.emplace_back(), ReadDataSetFeed(program, data_set));
    }
  } else {
    LIMBER_ASSIGN_OR_RETURN(feeds.emplace_back(), Merge(ports, sources, "the given inputs"));
  }
  return feeds;
}

absl::StatusOr<Feed> ReadDataSetFeed(const Program& program, const fs::path& folder) {
  return Merge(Ports::InputsOf(program), {{.path = folder, .is_folder = true}}, FolderName(folder));
}

std::string FolderName(const fs::path& folder) {
  return (folder.has_filename() ? folder : folder.parent_path()).filename();
}

absl::StatusOr<std::vector<OwnedValue>> InputsForRun(const Program& program, const Feed& feed) {
  std::vector<OwnedValue> inputs = feed.inputs;
  for (size_t position = 0; position < inputs.size(); ++position) {
    auto* const tensor = std::get_if<Tensor>(&inputs[position]);
    if (tensor == nullptr || !program.inputs()[position].is_written) continue;
    LIMBER_ASSIGN_OR_RETURN(*tensor, Tensor::CopyOf(tensor->view()));
  }
  return inputs;
}

}  // namespace limber::vmrun
