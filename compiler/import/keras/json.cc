#include "compiler/import/keras/json.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/import/keras/limits.h"
#include "compiler/ir/model_error.h"
#include "nlohmann/json.hpp"

namespace limber::keras_import {
namespace {

constexpr std::string_view kNonFiniteKey = "__non_finite__";

// Python writes three numbers that JSON does not have. This wraps each in an object.
std::string WrapNonFiniteNumbers(std::string_view text) {
  static constexpr std::string_view kWords[] = {"NaN", "Infinity", "-Infinity"};
  std::string result;
  bool in_string = false;
  while (!text.empty()) {
    const auto* word =
        std::ranges::find_if(kWords, [&](auto w) { return !in_string && text.starts_with(w); });
    if (word != std::end(kWords)) {
      absl::StrAppend(&result, "{\"", kNonFiniteKey, "\":\"", *word, "\"}");
      text.remove_prefix(word->size());
      continue;
    }
    if (text[0] == '"') in_string = !in_string;
    const std::string_view piece = text.substr(0, text[0] == '\\' ? 2 : 1);
    result += piece;
    text.remove_prefix(piece.size());
  }
  return result;
}

}  // namespace

class JsonConverter {
 public:
  static Json Convert(const nlohmann::json& source, int depth) {
    Expect(depth <= kMaxJsonNesting, "it nests more than ", kMaxJsonNesting, " deep");
    Json json;
    if (source.is_boolean()) {
      json.kind_ = Json::Kind::kBool;
      json.integer_ = source.get<bool>() ? 1 : 0;
      json.real_ = static_cast<double>(json.integer_);
    } else if (source.is_number()) {
      const bool is_huge = source.is_number_unsigned() && source.get<uint64_t>() > INT64_MAX;
      json.kind_ = source.is_number_float() || is_huge ? Json::Kind::kReal : Json::Kind::kInteger;
      json.real_ = source.get<double>();
      if (json.kind_ == Json::Kind::kInteger) json.integer_ = source.get<int64_t>();
    } else if (source.is_string()) {
      json.kind_ = Json::Kind::kText;
      json.text_ = source.get<std::string>();
    } else if (source.is_structured()) {
      json.kind_ = source.is_array() ? Json::Kind::kList : Json::Kind::kObject;
      for (const auto& item : source.items()) {
        if (source.is_object()) json.keys_.push_back(item.key());
        json.children_.push_back(Convert(item.value(), depth + 1));
      }
    }
    if (json[kNonFiniteKey].is_text()) {
      return Convert(std::strtod(json[kNonFiniteKey].text().c_str(), nullptr), depth);
    }
    if (json.IsA("__tuple__")) return json["config"]["value"];
    return json;
  }
};

Json Json::Parse(std::string_view text) {
  Expect(text.size() <= kMaxJsonBytes, "it is larger than ", kMaxJsonBytes, " bytes");
  const auto parsed =
      nlohmann::json::parse(WrapNonFiniteNumbers(text), nullptr, /*allow_exceptions=*/false);
  Expect(!parsed.is_discarded(), "it is not valid JSON");
  return JsonConverter::Convert(parsed, 0);
}

const Json& Json::Null() {
  static const Json* const null = new Json;
  return *null;
}

void Json::ExpectKind(bool holds, std::string_view expected) const {
  if (!holds) Refuse("expected ", expected, ", got ", Describe());
}

bool Json::boolean() const {
  ExpectKind(kind_ == Kind::kBool || kind_ == Kind::kInteger, "true or false");
  return integer_ != 0;
}

int64_t Json::integer() const {
  ExpectKind(kind_ == Kind::kBool || kind_ == Kind::kInteger, "an integer");
  return integer_;
}

double Json::real() const {
  ExpectKind(is_number(), "a number");
  return real_;
}

const std::string& Json::text() const {
  ExpectKind(is_text(), "a string");
  return text_;
}

const std::vector<Json>& Json::list() const {
  ExpectKind(is_list(), "a list");
  return children_;
}

const Json& Json::operator[](std::string_view key) const {
  const auto found = std::ranges::lower_bound(keys_, key);
  return found != keys_.end() && *found == key ? children_[found - keys_.begin()] : Null();
}

std::string Json::Describe() const {
  switch (kind_) {
    case Kind::kNull: return "null";
    case Kind::kBool: return integer_ != 0 ? "true" : "false";
    case Kind::kInteger: return absl::StrCat(integer_);
    case Kind::kReal: return absl::StrCat(real_);
    case Kind::kText: return absl::StrCat("'", text_, "'");
    case Kind::kList: return absl::StrCat("a list of ", children_.size());
    case Kind::kObject: break;
  }
  return "an object";
}

}  // namespace limber::keras_import
