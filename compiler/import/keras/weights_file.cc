#include "compiler/import/keras/weights_file.h"

#include <hdf5.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "compiler/ir/model_error.h"

namespace limber::keras_import {
namespace {

constexpr std::string_view kDamaged = "it is damaged, or not an HDF5 file";

// Owns what the library has opened, and refuses the file if that failed.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) { Expect(id >= 0, kDamaged); }
  Handle(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }

  hid_t operator*() const { return id_; }

 private:
  hid_t id_;
};

void Check(herr_t status) { Expect(status >= 0, kDamaged); }

hid_t OpenImage(std::string_view image) {
  Check(H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr));
  Check(H5PLset_loading_state(0));
  Expect(!image.empty(), kDamaged);
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  Check(H5Pset_fapl_core(*access, /*increment=*/1, /*backing_store=*/false));
  Check(H5Pset_file_image(*access, const_cast<char*>(image.data()), image.size()));
  // The library insists on a name that no file has, and nothing lies below a device.
  return H5Fopen("/dev/null/weights", H5F_ACC_RDONLY, *access);
}

struct Link {
  std::string path;
  bool is_hard;
};

// Only descends through hard links.
std::vector<Link> ListLinks(hid_t file) {
  std::vector<Link> links;
  auto add = [](hid_t, const char* path, const H5L_info2_t* link, void* list) -> herr_t {
    static_cast<std::vector<Link>*>(list)->push_back({path, link->type == H5L_TYPE_HARD});
    return 0;
  };
  Check(H5Lvisit2(file, H5_INDEX_NAME, H5_ITER_NATIVE, add, &links));
  return links;
}

DType DTypeOf(hid_t dataset, hid_t type) {
  const std::pair<hid_t, DType> known[] = {
      {H5T_IEEE_F32LE, DType::kFloat32}, {H5T_IEEE_F64LE, DType::kFloat64},
      {H5T_IEEE_F16LE, DType::kFloat16}, {H5T_STD_I8LE, DType::kInt8},
      {H5T_STD_U8LE, DType::kUInt8},     {H5T_STD_I16LE, DType::kInt16},
      {H5T_STD_U16LE, DType::kUInt16},   {H5T_STD_I32LE, DType::kInt32},
      {H5T_STD_U32LE, DType::kUInt32},   {H5T_STD_I64LE, DType::kInt64},
      {H5T_STD_U64LE, DType::kUInt64},
  };
  for (const auto& [candidate, dtype] : known) {
    if (H5Tequal(type, candidate) > 0) return dtype;
  }
  // Keras stores bfloat16, and nothing else, as opaque bytes with this attribute.
  Expect(
      H5Tget_class(type) == H5T_OPAQUE && H5Tget_size(type) == 2 && H5Aexists(dataset, "dtype") > 0,
      "expected little-endian integers or floats");
  return DType::kBFloat16;
}

// `budget` is how many bytes of the file no variable has accounted for yet.
Value ReadDataset(hid_t dataset, size_t& budget) {
  const Handle creation(H5Dget_create_plist(dataset));
  Expect(H5Pget_layout(*creation) != H5D_VIRTUAL && H5Pget_external_count(*creation) == 0,
         "its data lies in another file");
  Expect(H5Pget_nfilters(*creation) == 0, "it is compressed or filtered, which Keras never does");

  const Handle type(H5Dget_type(dataset));
  const DType dtype = DTypeOf(dataset, *type);
  const Handle space(H5Dget_space(dataset));
  hsize_t sizes[H5S_MAX_RANK];
  const int rank = H5Sget_simple_extent_dims(*space, sizes, nullptr);
  Expect(rank >= 0 && H5Sget_simple_extent_type(*space) != H5S_NULL, kDamaged);
  Shape shape;
  size_t size = ByteSize(dtype);
  for (int axis = 0; axis < rank; ++axis) {
    Expect(sizes[axis] <= INT32_MAX && !__builtin_mul_overflow(size, sizes[axis], &size), kDamaged);
    shape.push_back(sizes[axis]);
  }
  Expect(size <= budget, "its shape ", shape, " needs more than the file holds");
  budget -= size;

  auto bytes = std::make_shared<std::vector<std::byte>>(size);
  if (size != 0) Check(H5Dread(dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes->data()));
  return Value::Constant(dtype, shape, *bytes, bytes);
}

}  // namespace

Variables ReadWeightsFile(std::string_view image) {
  const Handle file(OpenImage(image));
  Variables variables;
  size_t budget = image.size();
  for (const auto& [path, is_hard] : ListLinks(*file)) {
    Expect(is_hard, "'", path, "' is a link, which Keras never writes");
    // The rest is the state of the optimizer and the metrics.
    if (!path.starts_with("layers/")) continue;
    try {
      const Handle object(H5Oopen(*file, path.c_str(), H5P_DEFAULT));
      if (H5Iget_type(*object) == H5I_DATASET) variables[path] = ReadDataset(*object, budget);
    } catch (const ModelError& error) {
      Refuse("'", path, "': ", error.what());
    }
  }
  return variables;
}

}  // namespace limber::keras_import
