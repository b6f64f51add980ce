#include "strings/matcher.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "re2/re2.h"

namespace limber::strings {
namespace {

using Pieces = Matcher::Pieces;

// Each separator is a level of recursion.
constexpr size_t kMaxSeparators = 1000;

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

size_t NextCharacter(std::string_view text, size_t position) {
  do ++position;
  while (position < text.size() && !StartsCharacter(text[position]));
  return position;
}

std::optional<std::string_view> Search(const RE2& pattern, std::string_view text, size_t from) {
  std::string_view match;
  if (from > text.size() || !pattern.Match(text, from, text.size(), RE2::UNANCHORED, &match, 1))
    return std::nullopt;
  return match;
}

void SplitAt(std::string_view text, std::string_view delimiter, int64_t limit, Pieces& pieces) {
  if (text.empty()) return;
  for (size_t end = 0; limit-- > 0 && (end = text.find(delimiter)) != text.npos;) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  pieces.push_back(text);
}

void SplitAtSpaces(std::string_view text, int64_t limit, Pieces& pieces) {
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  while (!text.empty()) {
    text.remove_prefix(text.find_first_not_of(' '));
    pieces.push_back(limit-- > 0 ? text.substr(0, text.find(' ')) : text);
    text.remove_prefix(pieces.back().size());
  }
}

bool TakesPatterns(Kind kind, size_t count) {
  if (kind == Kind::kSeparate) return count <= kMaxSeparators;
  return count == (kind == Kind::kMatch || kind == Kind::kSplit || kind == Kind::kFindAll ? 1 : 0);
}

}  // namespace

absl::StatusOr<Matcher> Matcher::Compile(Operation operation) {
  const Kind kind = operation.kind;
  if (std::ranges::none_of(kKinds, [&](const auto& known) { return known.first == kind; }))
    return absl::InvalidArgumentError("it is no known operation on strings");
  if (!TakesPatterns(kind, operation.patterns.size())) {
    return absl::InvalidArgumentError(
        absl::StrCat(Name(kind), " cannot take ", operation.patterns.size(), " patterns"));
  }
  Matcher matcher(std::move(operation));
  if (kind == Kind::kSplit) return matcher;
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(matcher.operation_.cuts());
  for (const std::string& pattern : matcher.operation_.patterns) {
    const RE2& compiled = *matcher.patterns_.emplace_back(std::make_shared<RE2>(pattern, options));
    if (!compiled.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the pattern '", pattern, "' is not valid for RE2: ", compiled.error()));
    }
  }
  return matcher;
}

bool Matcher::Matches(std::string_view text) const { return RE2::FullMatch(text, *patterns_[0]); }

void Matcher::Cut(std::string_view text, Pieces& pieces) const {
  if (operation_.kind == Kind::kSeparate) return Separate(text, 0, pieces);
  if (operation_.kind == Kind::kFindAll) return FindAll(text, pieces);
  const std::string& delimiter = operation_.patterns[0];
  if (delimiter.empty()) return SplitAtSpaces(text, operation_.limit, pieces);
  SplitAt(text, delimiter, operation_.limit, pieces);
}

void Matcher::Separate(std::string_view text, size_t level, Pieces& pieces) const {
  if (!IsLongEnough(text)) return;
  if (level == patterns_.size()) return pieces.push_back(text);
  size_t from = 0;
  while (const std::optional<std::string_view> match = Search(*patterns_[level], text, from)) {
    const size_t start = match->data() - text.data();
    Separate(text.substr(from, start - from), level + 1, pieces);
    from = match->empty() ? NextCharacter(text, start) : start + match->size();
  }
  if (from < text.size()) Separate(text.substr(from), level + 1, pieces);
}

void Matcher::FindAll(std::string_view text, Pieces& pieces) const {
  size_t from = 0;
  while (const std::optional<std::string_view> match = Search(*patterns_[0], text, from)) {
    const size_t start = match->data() - text.data();
    const bool counts = IsLongEnough(*match);
    if (counts) pieces.push_back(*match);
    from = counts ? start + match->size() : NextCharacter(text, start);
  }
}

bool Matcher::IsLongEnough(std::string_view piece) const {
  if (piece.empty()) return false;
  return operation_.limit <= 1 || std::ranges::count_if(piece, StartsCharacter) >= operation_.limit;
}

}  // namespace limber::strings
