#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/import/onnx/node.h"

// The inputs and attributes that operators of ai.onnx.ml have in common.
namespace limber::onnx_import {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

// An attribute that is left out is empty.
template <typename Item>
std::vector<Item> ListAttribute(OnnxNode& node, std::string_view name) {
  return node.Find<std::vector<Item>>(name).value_or(std::vector<Item>());
}

inline void ExpectLength(std::string_view name, size_t length, size_t expected) {
  Expect(length == expected, "attribute '", name, "': expected ", expected, " elements, got ",
         length);
}

template <typename Item>
std::vector<Item> ListAttribute(OnnxNode& node, std::string_view name, size_t length) {
  std::vector<Item> list = ListAttribute<Item>(node, name);
  ExpectLength(name, list.size(), length);
  return list;
}

// The one of these attributes that has any elements, as a constant list of its own type. Absent if
// none has.
Value FindOneList(OnnxNode& node, const std::vector<std::string>& names);
Value GetOneList(OnnxNode& node, const std::vector<std::string>& names);

Value NumericInput(OnnxNode& node, size_t input = 0);

// The first input as [rows, features]. A list is one row.
Value InputRows(Builder& op, OnnxNode& node);

}  // namespace limber::onnx_import
