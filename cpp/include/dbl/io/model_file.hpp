// The header of a model file, and its parts as records. Needs libzip and nlohmann/json, and a
// little-endian machine.
#pragma once

#include <zip.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dbl/io/npy.hpp"
#include "dbl/io/packing.hpp"
#include "dbl/io/version_1.hpp"

namespace dbl::detail {

using Json = nlohmann::json;

/// An open model file. It reads only the arrays that are asked for.
class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path)
      : allowance_(2 * std::filesystem::file_size(path)),
        archive_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    require(archive_ != nullptr, "it cannot be opened as a zip file");
    header_ = Json::parse(read_npy(member("header.npy")).bytes);
    const Json& version = header_.at("version");
    require(header_.at("format") == "dbl" && version.is_number_unsigned() && version > 0,
            "its header is not that of dbl");
    require(version <= 2, "its format is newer than this release; upgrade dbl");
    if (header_.contains("packed")) list_packed(header_["packed"]);
  }

  const Json& model() const { return header_.at("model"); }

  /// Returns a part of the header, with its arrays.
  Record record(const Json& node, int depth = 0) {
    require(node.is_object() && depth < 8, "a record is expected");
    Record result;
    for (const auto& item : node.items()) result.fields[item.key()] = value(item.value(), depth);
    return result;
  }

  /// Returns the record of the Model of an estimator in the header.
  Record predictor(const Json& estimator) {
    if (header_.at("version") > 1) return record(estimator.at("predictor"));
    Record old;
    for (const char* key : {"type", "n_features_in", "geometry", "labels"})
      old.fields[key] = value(estimator.at(key), 0);
    return upgrade_predictor(old);
  }

 private:
  static constexpr std::uintmax_t most_deflation = 1032;

  /// An array in the member "packed". It is unpacked once, however often the header names it.
  struct PackedArray {
    std::string type;
    std::vector<std::size_t> shape;
    Packing packing;
    std::string_view bytes;
    std::optional<Record::Array> values;
  };

  void list_packed(const Json& listing) {
    packed_member_ = member("packed.npy");
    std::string_view rest = read_npy(packed_member_).bytes;
    std::size_t entries = 0;
    for (const Json& entry : listing) {
      const auto type = entry.at(1).get<std::string>();
      std::vector<std::size_t> shape;
      for (const Json& extent : entry.at(2)) shape.push_back(small_integer(extent, 0));
      require(!shape.empty() && type.size() > 2, "a packed array is not a plain one");
      // Text is packed a byte at a time.
      const bool is_text = type[1] == 'S' || type[1] == 'U';
      const std::size_t size = small_integer(std::stoll(type.substr(2, 9)), 1);
      std::size_t columns = is_text ? size * (type[1] == 'U' ? 4 : 1) : 1;
      for (std::size_t axis = 1; axis < shape.size(); ++axis)
        columns = small_integer(columns * shape[axis], 0);
      const Packing packing{shape[0],
                            columns,
                            is_text ? 1 : size,
                            small_integer(entry.at(3), 1),
                            small_integer(entry.at(4), 0) > 0,
                            small_integer(entry.at(5), 0) > 0,
                            small_integer<int>(entry.at(6), -2000)};
      require(
          packing.size() <= rest.size() && (entries += packing.entries()) <= most_packed_entries,
          "the packed arrays claim too much");
      packed_[entry.at(0).get<std::string>()] = {
          type, shape, packing, rest.substr(0, packing.size()), {}};
      rest.remove_prefix(packing.size());
    }
    require(rest.empty(), "bytes follow the packed arrays");
  }

  template <class Integer = std::size_t>
  static Integer small_integer(const Json& node, double least) {
    require(node.is_number_integer() && node.get<double>() >= least &&
                node.get<double>() <= most_packed_entries,
            "an array's packing is out of range");
    return node.get<Integer>();
  }

  static Record::Array unpacked(PackedArray& array) {
    if (!array.values) {
      std::string bytes(array.packing.entries() * array.packing.item_size, '\0');
      array.packing.unpack(array.bytes, bytes.data());
      array.values = typed({array.type, array.shape, bytes});
    }
    return *array.values;
  }

  Record::Value value(const Json& node, int depth) {
    require(!node.is_array(), "it holds names, such as a graph's, which only Python reads");
    if (node.is_null()) return {};
    if (node.is_object()) return std::make_shared<const Record>(record(node, depth + 1));
    if (node.is_boolean()) return node.get<bool>();
    if (node.is_number_integer()) return node.get<std::int64_t>();
    if (node.is_number()) return node.get<double>();
    auto text = node.get<std::string>();
    if (text == "inf") return infinity;
    if (const auto found = packed_.find(text); found != packed_.end())
      return unpacked(found->second);
    if (zip_name_locate(archive_.get(), (text + ".npy").c_str(), 0) < 0) return text;
    const std::string content = member(text + ".npy");
    return typed(read_npy(content));
  }

  static Record::Array typed(const NpyArray& array) {
    if (array.holds<float>()) return copied<float>(array);
    if (array.holds<double>()) return copied<double>(array);
    return array.holds<std::int64_t>() ? copied<std::int64_t>(array) : copied<std::uint32_t>(array);
  }

  std::string member(const std::string& name) {
    zip_stat_t facts;
    require(zip_stat(archive_.get(), name.c_str(), 0, &facts) == 0, "an array is missing");
    const bool is_stored = facts.comp_method == ZIP_CM_STORE;
    const std::uintmax_t taken = is_stored ? facts.size : facts.comp_size;
    const std::size_t most_inflated = name == "header.npy"   ? std::size_t{1} << 24
                                      : name == "packed.npy" ? 10 * most_packed_entries
                                                             : 0;
    require(taken <= allowance_ &&
                (is_stored || (facts.comp_method == ZIP_CM_DEFLATE && facts.size <= most_inflated &&
                               facts.size <= most_deflation * taken)),
            "an array is compressed, or claims to be larger than the file");
    allowance_ -= taken;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        zip_fopen_index(archive_.get(), facts.index, 0), zip_fclose);
    std::string content(facts.size, '\0');
    char beyond = 0;  // libzip compares the checksum once it meets the end
    require(file != nullptr &&
                zip_fread(file.get(), content.data(), facts.size) ==
                    static_cast<zip_int64_t>(facts.size) &&
                zip_fread(file.get(), &beyond, 1) == 0,
            "an array is cut short, or fails its checksum");
    return content;
  }

  template <class T>
  static Record::Array copied(const NpyArray& array) {
    std::size_t size = sizeof(T);
    for (const std::size_t extent : array.shape)
      require(!__builtin_mul_overflow(size, extent, &size), "an array claims too large a shape");
    require(array.holds<T>() && size == array.bytes.size(),
            "an array has the wrong type, or claims a shape that is not its size");
    const auto values = std::make_shared<std::vector<T>>(size / sizeof(T));
    std::copy_n(array.bytes.begin(), size, reinterpret_cast<char*>(values->data()));
    return {values, values->data(), array.shape};
  }

  // The bytes that may still be read. A header can name one array many times.
  std::uintmax_t allowance_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
  Json header_;
  std::string packed_member_;
  std::map<std::string, PackedArray> packed_;
};

}  // namespace dbl::detail
