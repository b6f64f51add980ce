#include "compiler/import/onnx/model_file.h"

#include <climits>
#include <cstdint>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "compiler/import/onnx/limits.h"
#include "google/protobuf/io/coded_stream.h"

namespace limber::onnx_import {
namespace {

// A subgraph lies three messages below its graph. The rest is room for the innermost one's types.
constexpr int kMaxMessageNesting = 3 * kMaxGraphNesting + 50;

struct Impostor {
  std::string_view start;
  std::string_view description;
};

constexpr std::string_view kWebPage = "it is a web page; download the model from its raw link";
constexpr Impostor kImpostors[] = {
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the model with `git lfs pull`"},
    {"<!doctype", kWebPage},
    {"<html", kWebPage},
    {"<?xml", "it is an XML file"},
    {"{", "it is a JSON file"},
    {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
    {"GGUF", "it is a GGUF file"},
    {"\x89VMB", "it is a .vmb file, which is compiled already"},
};

// How many subgraphs were open where the parser gave up.
int OpenSubgraphs(const onnx::GraphProto& graph) {
  if (graph.node().empty() || graph.node().rbegin()->attribute().empty()) return 0;
  const onnx::AttributeProto& last = *graph.node().rbegin()->attribute().rbegin();
  return last.has_g() ? 1 + OpenSubgraphs(last.g()) : 0;
}

std::string Diagnose(std::string_view text, const onnx::ModelProto& partial) {
  if (text.empty()) return "the file is empty";
  for (const auto& [start, description] : kImpostors) {
    if (absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(text), start)) {
      return std::string(description);
    }
  }
  if (text.find("ORTM") == sizeof(uint32_t))
    return "it is an .ort file; use the .onnx file that it was made from";
  if (text.size() > INT_MAX) return "it is larger than 2 GB; save its weights as external data";
  if (OpenSubgraphs(partial.graph()) > kMaxGraphNesting) {
    return absl::StrCat("its subgraphs are nested more than ", kMaxGraphNesting, " deep");
  }
  return partial.has_ir_version()
             ? absl::StrCat("it is truncated or damaged (", text.size(), " bytes)")
             : "it is some other kind of file";
}

bool Parse(std::string_view text, onnx::ModelProto& model) {
  if (text.empty() || text.size() > INT_MAX) return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(text.data()),
                                                static_cast<int>(text.size()));
  stream.SetRecursionLimit(kMaxMessageNesting);
  return model.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage() && model.has_graph();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const onnx::ModelProto>> ReadModelFile(const std::string& path) {
  LIMBER_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  auto model = std::make_shared<onnx::ModelProto>();
  // Opsets are listed after the graph, so a file cut between the two still parses.
  if (!Parse(file->text(), *model) || (model->opset_import().empty() && model->ir_version() >= 3)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot read '", path, "' as an ONNX model: ", Diagnose(file->text(), *model)));
  }
  return model;
}

}  // namespace limber::onnx_import
