#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/ir/model_error.h"
#include "shapefn/range.h"

namespace limber::text {

struct Token {
  enum class Kind : uint8_t { kName, kNumber, kString, kSign, kEnd };

  Kind kind;
  std::string_view spelling;  // with its quotes, if it has any
  int line;

  // A name or a string without its quotes and escapes.
  std::string Unquoted() const;
};

// The tokens of a text, which must outlive this. Outside round and square brackets, the end of a
// line is the sign ";". Everything here throws ModelError.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}
  void Scan();

  const Token& Peek(size_t ahead = 0) const;
  int line() const { return tokens_.empty() || !rest_.empty() ? line_ : Peek().line; }

  bool At(std::string_view spelling) const { return Peek().spelling == spelling; }
  bool Accept(std::string_view spelling);
  void Skip(std::string_view spelling);
  const Token& Take(Token::Kind kind, std::string_view what);
  void SkipLineEnds();

  // Calls `item` for each of a list that commas separate, and skips what closes it.
  template <typename Item>
  void List(std::string_view close, Item item) {
    for (bool first = true; !Accept(close); first = false) {
      if (!first) Skip(",");
      item();
    }
  }

  // What was written after any mention of the symbol.
  Range RangeOf(std::string_view symbol) const;

 private:
  std::string_view Cut(size_t length);
  std::string_view CutQuoted();
  std::string_view CutNumber();
  void ScanName();

  std::string_view rest_;
  int line_ = 1;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  absl::flat_hash_map<std::string_view, Range> ranges_;
};

}  // namespace limber::text
