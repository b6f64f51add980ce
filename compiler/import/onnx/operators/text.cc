#include "compiler/ops/text.h"

#include "compiler/import/onnx/node.h"
#include "compiler/ir/strings.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/ngrams.h"
#include "compiler/ops/table.h"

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

Outputs AdaptTfIdfVectorizer(Builder& op, OnnxNode& node) {
  enum class Mode : uint8_t { kCount, kPresence, kWeightedCount };
  const auto mode = node.Choice<Mode>("mode", {"TF", "IDF", "TFIDF"});
  const auto weights = node.Find<std::vector<float>>("weights").value_or(std::vector<float>());
  const Strings texts = node.Find<Strings>("pool_strings").value_or(Strings());
  const Value numbers = List(std::vector<int64_t>(node.Ints("pool_int64s", {})));
  const Value x = node.input(0);
  return CountNGrams(op, IsInteger(x.dtype()) ? Convert(op, x, DType::kInt64) : x,
                     {.pool = texts.empty() ? numbers : StringConstant({Dim(texts.size())}, texts),
                      .starts = node.Get<std::vector<int64_t>>("ngram_counts"),
                      .columns = node.Get<std::vector<int64_t>>("ngram_indexes"),
                      .weights = mode == Mode::kCount ? std::vector<float>() : weights,
                      .shortest = node.Get<int64_t>("min_gram_length"),
                      .longest = node.Get<int64_t>("max_gram_length"),
                      .most_skipped = node.Get<int64_t>("max_skip_count"),
                      .counts_once = mode == Mode::kPresence});
}

strings::Operation TokenizerOperation(OnnxNode& node) {
  const auto shortest = node.Get<int64_t>("mincharnum");
  const std::string token = node.Find<std::string>("tokenexp").value_or("");
  const Strings separators = node.Find<Strings>("separators").value_or(Strings());
  Expect(!token.empty() || !separators.empty(), "expected 'tokenexp' or 'separators'");
  // Either asks for each character, newlines too.
  if (separators.empty() ? token == "." : separators == Strings{""})
    return {Kind::kFindAll, {"(?s)."}, shortest};
  if (separators.empty()) return {Kind::kFindAll, {token}, shortest};
  return {Kind::kSeparate, separators, shortest};
}

Outputs AdaptTokenizer(Builder& op, OnnxNode& node) {
  return PadPieces(op, CutStrings(op, node.input(0), TokenizerOperation(node)),
                   node.Get<std::string>("pad_value"), node.Flag("mark"));
}

constexpr OnnxOperator kOperators[] = {
    {"RegexFullMatch", 1, AdaptRegexFullMatch},     {"StringConcat", 2, AdaptStringConcat},
    {"StringNormalizer", 1, AdaptStringNormalizer}, {"StringSplit", 1, AdaptStringSplit},
    {"TfIdfVectorizer", 1, AdaptTfIdfVectorizer},
};
constexpr OnnxOperator kMicrosoftOperators[] = {{"Tokenizer", 1, AdaptTokenizer}};

const OnnxFamily kFamily("Text", kOperators);
const OnnxFamily kMicrosoftFamily("Text", kMicrosoftOperators, kMicrosoftDomain);

}  // namespace
}  // namespace limber::onnx_import
