#pragma once

#include <string>
#include <string_view>

// The .pb files that Limber writes end with a field that other readers skip. It holds a checksum,
// since a file that someone has edited keeps its unknown fields.
namespace limber::formats {

std::string MarkFor(std::string_view message);

bool HasIntactMark(std::string_view file);

std::string_view WithoutMark(std::string_view file);

}  // namespace limber::formats
