#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "boost/pfr.hpp"

namespace limber {

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

// A field that is written as its number.
template <typename T>
concept Choice = std::is_enum_v<T> || std::same_as<T, bool>;

// Calls `visit(name, field)` for each field of a plain struct, in order. A field that `visit` does
// not take is a struct too, and its own are named like "height_stride".
void ForEachField(auto& record, const auto& visit, std::string_view prefix = "") {
  boost::pfr::for_each_field_with_name(record, [&](std::string_view own, auto& field) {
    const std::string name = absl::StrCat(prefix, own);
    if constexpr (requires { visit(name, field); }) {
      visit(name, field);
    } else {
      ForEachField(field, visit, name + "_");
    }
  });
}

}  // namespace limber
