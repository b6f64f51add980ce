#pragma once

#include <map>
#include <set>
#include <string>

namespace limber {

// The names of what an importer supports, by family, for docs/operators.md.
using Catalog = std::map<std::string, std::set<std::string>>;

}  // namespace limber
