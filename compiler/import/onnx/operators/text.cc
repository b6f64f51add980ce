#include "compiler/ops/text.h"

#include "compiler/import/onnx/node.h"

namespace limber::onnx_import {
namespace {

using Strings = std::vector<std::string>;
using strings::Kind;

Outputs AdaptRegexFullMatch(Builder& op, OnnxNode& node) {
  return MatchesPattern(op, node.input(0), node.Get<std::string>("pattern"));
}

Outputs AdaptStringConcat(Builder& op, OnnxNode& node) {
  return JoinStrings(op, node.input(0), node.input(1));
}

Outputs AdaptStringNormalizer(Builder& op, OnnxNode& node) {
  const std::string locale = node.Find<std::string>("locale").value_or("");
  Expect(!locale.starts_with("tr") && !locale.starts_with("az"), "the locale '", locale,
         "' has its own rules of case, which are not supported");
  return NormalizeStrings(
      op, node.input(0),
      {.case_change = node.Choice<CaseChange>("case_change_action", {"NONE", "LOWER", "UPPER"}),
       .stop_words = node.Find<Strings>("stopwords").value_or(Strings()),
       .stop_words_match_case = node.Flag("is_case_sensitive")});
}

Outputs AdaptStringSplit(Builder& op, OnnxNode& node) {
  const int64_t limit = node.Int("maxsplit", -1);
  const Pieces cut = CutStrings(op, node.input(0),
                                {.kind = Kind::kSplit,
                                 .patterns = {node.Find<std::string>("delimiter").value_or("")},
                                 .limit = limit < 0 ? INT64_MAX : limit});
  return {cut.pieces, cut.counts};
}

strings::Operation TokenizerOperation(OnnxNode& node) {
  const auto shortest = node.Get<int64_t>("mincharnum");
  const std::string token = node.Find<std::string>("tokenexp").value_or("");
  const Strings separators = node.Find<Strings>("separators").value_or(Strings());
  Expect(!token.empty() || !separators.empty(), "expected 'tokenexp' or 'separators'");
  if (separators.empty()) return {Kind::kFindAll, {token}, shortest};
  if (separators == Strings{""}) return {Kind::kFindAll, {"(?s)."}, shortest};
  return {Kind::kSeparate, separators, shortest};
}

Outputs AdaptTokenizer(Builder& op, OnnxNode& node) {
  return PadPieces(op, CutStrings(op, node.input(0), TokenizerOperation(node)),
                   node.Get<std::string>("pad_value"), node.Flag("mark"));
}

constexpr OnnxOperator kOperators[] = {
    {"RegexFullMatch", 1, AdaptRegexFullMatch},
    {"StringConcat", 2, AdaptStringConcat},
    {"StringNormalizer", 1, AdaptStringNormalizer},
    {"StringSplit", 1, AdaptStringSplit},
};
constexpr OnnxOperator kMicrosoftOperators[] = {{"Tokenizer", 1, AdaptTokenizer}};

const OnnxFamily kFamily("Text", kOperators);
const OnnxFamily kMicrosoftFamily("Text", kMicrosoftOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
