#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace limber {

// `--shape NAME=batch,3,h,w`: each size is a number, or a name that equal axes share.
struct ShapeOverride {
  std::string input;
  std::vector<std::string> sizes;
};

struct ImportOptions {
  std::vector<ShapeOverride> shapes;
  std::string data_folder;  // where its external data lies, if not beside the model
  std::function<void(size_t nodes_done, size_t nodes)> on_progress;
  // Told of each other file in which the model keeps tensors, and again if it is read.
  std::function<void(const std::string& location, bool is_read)> on_data_file;
  // Whether the output of this name will be kept as state.
  std::function<bool(const std::string& output)> becomes_state;
  bool ignore_export_guards = false;
  // A model that does not declare an input's rank gives a graph that describes it and cannot run.
  bool allow_unknown_ranks = false;
};

}  // namespace limber
