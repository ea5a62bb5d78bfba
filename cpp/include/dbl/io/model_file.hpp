// The header and the arrays of a model file, each checked as it is read. Needs libzip and
// nlohmann/json, and a little-endian machine.
#pragma once

#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "dbl/model/sparse_matrix.hpp"

namespace dbl::detail {

using Json = nlohmann::json;

inline void require(bool condition, const char* fault) {
  if (!condition) throw std::invalid_argument(fault);
}

/// NaN is in no range.
template <class Values>
bool all_within(const Values& values, double least, double most) {
  return std::all_of(values.begin(), values.end(), [&](auto value) {
    return static_cast<double>(value) >= least && static_cast<double>(value) <= most;
  });
}

inline std::size_t read_count(const Json& node) {
  require(node.is_number_unsigned() && node <= std::uint64_t{1} << 62, "a count is not one");
  return node.get<std::size_t>();
}

inline void require_offsets(const std::vector<std::int64_t>& offsets, std::size_t size) {
  require(offsets.size() > 1 && offsets.front() == 0 &&
              std::is_sorted(offsets.begin(), offsets.end()) &&
              static_cast<std::size_t>(offsets.back()) == size,
          "the offsets do not fit the entries");
}

inline bool ascends_below(Span<const std::int64_t> columns, std::size_t width) {
  std::int64_t last = -1;
  for (const std::int64_t column : columns) {
    if (column <= std::exchange(last, column)) return false;
  }
  return last < static_cast<std::int64_t>(width);
}

/// An array of two dimensions, or with one column of one.
template <class T>
struct Matrix {
  std::vector<T> values;
  std::size_t rows = 0;
  std::size_t columns = 0;

  DenseRows<T> view() const { return {values.data(), rows, columns}; }
};

class ModelFile {
 public:
  static constexpr std::size_t version = 1;

  explicit ModelFile(const std::filesystem::path& path)
      : size_(std::filesystem::file_size(path)),
        archive_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    require(archive_ != nullptr, "it cannot be opened as a zip file");
    header_ = Json::parse(matrix<std::uint8_t>("header", 0, 255).values);
    require(header_.at("format") == "dbl", "its header is not that of dbl");
    require(read_count(header_.at("version")) <= version,
            "its format is newer than this release; upgrade dbl");
  }

  const Json& model() const { return header_.at("model"); }

  /// `name` is a string of the header. Doubles may be stored as floats.
  template <class T>
  Matrix<T> matrix(const Json& name, double least = -largest_finite,
                   double most = largest_finite) const {
    const std::string content = member(name.get<std::string>() + ".npy");
    require(content.size() >= 10 && content.compare(0, 8, "\x93NUMPY\x01\x00", 8) == 0,
            "an array is not in version 1.0 of NumPy's format");
    const std::size_t length =
        static_cast<std::uint8_t>(content[8]) + 256U * static_cast<std::uint8_t>(content[9]);
    const std::string_view form = std::string_view(content).substr(10, length);
    const std::string_view bytes = std::string_view(content).substr(10 + form.size());
    const bool is_narrow = std::is_same_v<T, double> && form.find(prefix<float>()) == 0;
    Matrix<T> result = is_narrow ? convert<T, float>(form, bytes) : convert<T, T>(form, bytes);
    require(all_within(result.values, least, most), "a value is out of range");
    return result;
  }

  template <class T>
  std::vector<T> vector(const Json& name, double least = -largest_finite,
                        double most = largest_finite) const {
    return matrix<T>(name, least, most).values;
  }

  SparseMatrix sparse(const Json& node, std::size_t width, double least,
                      double most = largest_finite) const {
    SparseMatrix result{vector<std::int64_t>(node.at("offsets")),
                        vector<std::int64_t>(node.at("columns")),
                        vector<double>(node.at("values"), least, most)};
    require_offsets(result.offsets, result.values.size());
    require(result.columns.size() == result.values.size(), "an entry has no column");
    for (std::size_t row = 0; row < result.rows(); ++row) {
      const SparseRow own = result.view()[row];
      require(ascends_below({own.columns, own.size()}, width), "a column is out of range or order");
    }
    return result;
  }

 private:
  std::string member(const std::string& name) const {
    zip_stat_t facts;
    require(zip_stat(archive_.get(), name.c_str(), 0, &facts) == 0, "an array is missing");
    require(facts.comp_method == ZIP_CM_STORE && facts.size <= size_,
            "an array is compressed, or claims to be larger than the file");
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

  /// How NumPy begins to describe an array of T in C order.
  template <class T>
  static std::string prefix() {
    const char kind = std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u');
    return std::string("{'descr': '") + (sizeof(T) == 1 ? '|' : '<') + kind +
           std::to_string(sizeof(T)) + "', 'fortran_order': False, 'shape': (";
  }

  template <class T, class Stored>
  static Matrix<T> convert(std::string_view form, std::string_view bytes) {
    const std::string start = prefix<Stored>();
    require(form.find(start) == 0, "an array has the wrong type or order");
    Matrix<T> result{std::vector<T>(bytes.size() / sizeof(Stored)), 0, 1};
    const char* const end = form.data() + form.size();
    const char* const comma = std::from_chars(form.data() + start.size(), end, result.rows).ptr;
    if (end - comma > 2 && comma[1] == ' ') std::from_chars(comma + 2, end, result.columns);
    const std::size_t count = result.values.size();
    require(result.columns == 0
                ? count + result.rows == 0
                : count % result.columns == 0 && count / result.columns == result.rows,
            "an array claims a shape that is not its size");
    for (std::size_t i = 0; i < count; ++i) {
      Stored value;
      std::memcpy(&value, bytes.data() + i * sizeof(Stored), sizeof(Stored));
      result.values[i] = static_cast<T>(value);
    }
    return result;
  }

  std::uintmax_t size_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
  Json header_;
};

}  // namespace dbl::detail
