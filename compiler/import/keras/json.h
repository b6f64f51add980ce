#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace limber::keras_import {

// A value of Keras's configuration. Asking it for what it is not refuses the model.
class Json {
 public:
  enum class Kind : uint8_t { kNull, kBool, kInteger, kReal, kText, kList, kObject };

  // Takes Python's NaN and Infinity too.
  static Json Parse(std::string_view text);
  static const Json& Null();

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::kNull; }
  bool is_text() const { return kind_ == Kind::kText; }
  bool is_list() const { return kind_ == Kind::kList; }
  bool is_object() const { return kind_ == Kind::kObject; }
  // As in Python, a bool is a number.
  bool is_number() const { return kind_ >= Kind::kBool && kind_ <= Kind::kReal; }

  bool boolean() const;
  int64_t integer() const;
  double real() const;
  const std::string& text() const;
  const std::vector<Json>& list() const;

  // An object's keys are sorted, which is also the order in which Keras flattens a dict.
  const std::vector<std::string>& keys() const { return keys_; }
  // The items of a list or the values of an object, and otherwise none.
  const std::vector<Json>& children() const { return children_; }
  // Null unless this is an object with that key.
  const Json& operator[](std::string_view key) const;

  // Whether this is Keras's serialisation of an object of that class.
  bool IsA(std::string_view class_name) const { return (*this)["class_name"].text_ == class_name; }

  // Briefly, for messages.
  std::string Describe() const;

 private:
  friend class JsonConverter;

  void ExpectKind(bool holds, std::string_view expected) const;

  Kind kind_ = Kind::kNull;
  int64_t integer_ = 0;
  double real_ = 0;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Json> children_;
};

}  // namespace limber::keras_import
