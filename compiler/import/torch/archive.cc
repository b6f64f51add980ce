#include "compiler/import/torch/archive.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiler/ir/model_error.h"

namespace limber::torch_import {

Archive::Archive(formats::ZipReader& zip) : zip_(zip) {
  std::vector<std::string> models;
  for (size_t index = 0; index < zip.names().size(); ++index) {
    std::string_view name = zip.names()[index];
    name.remove_prefix(name.find('/') + 1);
    entries_.emplace(name, index);
    if (absl::ConsumePrefix(&name, "models/") && absl::ConsumeSuffix(&name, ".json")) {
      models.emplace_back(name);
    }
  }
  if (models.empty()) RefuseOtherFormat();
  Expect(models.size() == 1, "it holds several programs (", absl::StrJoin(models, ", "),
         "); write each to a file of its own with torch.export.save");
  model_ = models[0];
  Expect(!Has("byteorder") || *Read("byteorder") == "little",
         "it was saved on a big-endian machine; save it again on a little-endian one");
}

std::shared_ptr<const std::string> Archive::Read(const std::string& name) {
  Expect(Has(name), "it is damaged: there is no entry '", name, "'");
  auto contents = zip_.Read(entries_.at(name));
  Expect(contents.ok(), "it is damaged: entry '", name, "': ", contents.status().message());
  return *std::move(contents);
}

void Archive::RefuseOtherFormat() const {
  constexpr std::string_view kExport =
      "torch.export.save(torch.export.export(model, example_inputs), 'model.pt2')";
  auto has_folder = [&](const std::string& folder) {
    const auto next = entries_.lower_bound(folder);
    return next != entries_.end() && next->first.starts_with(folder);
  };
  Expect(!has_folder("data/aotinductor/"),
         "it is an AOTInductor package, which holds machine code and no graph; write the program "
         "that it was compiled from with torch.export.save");
  Expect(!has_folder("code/") && !Has("constants.pkl"),
         "it is a TorchScript file; export the original module with ", kExport);
  Expect(!Has("data.pkl"),
         "it is a torch.save checkpoint, which holds pickled weights and no graph; load it into "
         "its model, and write that with ",
         kExport);
  Expect(!Has("serialized_exported_program.json"),
         "it was exported by PyTorch 2.7 or older, with pickled weights; export it again with 2.10 "
         "or newer");
  Refuse(
      "it is a ZIP archive, but neither a .pt2 nor a .keras file; if a model is inside, unpack "
      "it first");
}

}  // namespace limber::torch_import
