#include "compiler/text/lexer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"

namespace limber::text {
namespace {

using enum Token::Kind;

constexpr std::string_view kLongSigns[] = {"...", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>"};

bool IsWord(char c) { return absl::ascii_isalnum(c) || c == '_'; }

}  // namespace

std::string Token::Unquoted() const {
  if (IsWord(spelling[0])) return std::string(spelling);
  std::string text;
  Expect(absl::CUnescape(spelling.substr(1, spelling.size() - 2), &text), "bad escape in ",
         spelling);
  return text;
}

std::string_view Lexer::Cut(size_t length) {
  const std::string_view piece = rest_.substr(0, length);
  rest_.remove_prefix(piece.size());
  return piece;
}

std::string_view Lexer::CutQuoted() {
  size_t end = 1;
  while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
  Expect(end < rest_.size(), "a quotation is not closed");
  return Cut(end + 1);
}

std::string_view Lexer::CutNumber() {
  auto continues = [&](size_t i) {
    const bool is_sign = rest_[i] == '+' || rest_[i] == '-';
    return is_sign ? rest_[i - 1] == 'e' : IsWord(rest_[i]) || rest_[i] == '.';
  };
  size_t end = 1;
  while (end < rest_.size() && continues(end)) ++end;
  return Cut(end);
}

void Lexer::ScanName() {
  const std::string_view name =
      rest_[0] == '\'' ? CutQuoted() : Cut(std::ranges::find_if_not(rest_, IsWord) - rest_.begin());
  tokens_.push_back({kName, name, line_});
  if (!rest_.starts_with('{')) return;
  const size_t end = rest_.find_first_not_of("{-.0123456789");
  const size_t dots = rest_.substr(0, end).find("..");
  if (dots == std::string_view::npos || end == std::string_view::npos || rest_[end] != '}') return;
  const std::string_view text = Cut(end + 1);
  auto read = [&](std::string_view digits, int64_t& bound) {
    Expect(digits.empty() || absl::SimpleAtoi(digits, &bound), "expected a range, got ", text);
  };
  read(text.substr(1, dots - 1), ranges_[name].low);
  read(text.substr(dots + 2, end - dots - 2), ranges_[name].high);
}

void Lexer::Scan() {
  int open_brackets = 0;
  while (!rest_.empty()) {
    const char c = rest_[0];
    if (c == '#') {
      Cut(rest_.find('\n'));
    } else if (absl::ascii_isspace(c)) {
      if (c == '\n' && open_brackets == 0) tokens_.push_back({kSign, ";", line_});
      line_ += Cut(1) == "\n" ? 1 : 0;
    } else if (absl::ascii_isdigit(c)) {
      tokens_.push_back({kNumber, CutNumber(), line_});
    } else if (IsWord(c) || c == '\'') {
      ScanName();
    } else if (c == '"') {
      tokens_.push_back({kString, CutQuoted(), line_});
    } else {
      const auto* sign = std::ranges::find_if(
          kLongSigns, [&](std::string_view candidate) { return rest_.starts_with(candidate); });
      tokens_.push_back({kSign, Cut(sign == std::end(kLongSigns) ? 1 : sign->size()), line_});
      open_brackets += static_cast<int>(c == '(' || c == '[') - (c == ')' || c == ']');
    }
  }
  tokens_.push_back({kEnd, "the end", line_});
}

const Token& Lexer::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

bool Lexer::Accept(std::string_view spelling) {
  if (!At(spelling)) return false;
  ++next_;
  return true;
}

void Lexer::Skip(std::string_view spelling) {
  if (!Accept(spelling)) Refuse("expected '", spelling, "', got '", Peek().spelling, "'");
}

const Token& Lexer::Take(Token::Kind kind, std::string_view what) {
  Expect(Peek().kind == kind, "expected ", what, ", got '", Peek().spelling, "'");
  return tokens_[next_++];
}

void Lexer::SkipLineEnds() {
  while (At(";")) ++next_;
}

Range Lexer::RangeOf(std::string_view symbol) const {
  const auto found = ranges_.find(symbol);
  return found == ranges_.end() ? Range::NonNegative() : found->second;
}

}  // namespace limber::text
