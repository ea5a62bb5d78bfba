// The parts of one array in NumPy's npy format, as the manual of numpy.lib.format describes it.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "dbl/points.hpp"

namespace dbl::detail {

/// A reader of the Python literal in an npy header, a token at a time, with any spacing.
class PythonLiteral {
 public:
  static constexpr const char* fault =
      "an array's header is not a dictionary of descr, fortran_order and shape";

  explicit PythonLiteral(std::string_view text) : rest_(text) {}

  bool is_finished() { return skip_spaces().empty(); }

  /// Passes the token if it comes next, and returns whether it did.
  bool accept(std::string_view token) {
    if (skip_spaces().substr(0, token.size()) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { require(accept(token), fault); }

  /// Calls read_item() for each item between the brackets. The last may have a comma too.
  template <class ReadItem>
  void items(std::string_view open, std::string_view close, const ReadItem& read_item) {
    expect(open);
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const std::string_view quote = accept("'") ? "'" : "\"";
    if (quote != "'") expect(quote);
    const std::string_view content = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(content.size());
    expect(quote);
    return content;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::vector<std::size_t> counts() {
    std::vector<std::size_t> result;
    items("(", ")", [&] {
      const char* const start = skip_spaces().data();
      const auto [end, error] = std::from_chars(start, start + rest_.size(), result.emplace_back());
      require(error == std::errc(), fault);
      rest_.remove_prefix(static_cast<std::size_t>(end - start));
    });
    return result;
  }

 private:
  std::string_view skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n\r\f"), rest_.size()));
    return rest_;
  }

  std::string_view rest_;
};

/// An array in C order, as views into the bytes of its npy file.
struct NpyArray {
  /// NumPy's code for the type, such as "<f8".
  std::string_view type;
  std::vector<std::size_t> shape;
  std::string_view bytes;

  /// Whether the elements are little-endian values of type T. A byte has no order.
  template <class T>
  bool holds() const {
    const char kind = std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u');
    const std::size_t marks = type.find_first_of(sizeof(T) == 1 ? "<=|>" : "<=|") == 0 ? 1 : 0;
    return type.substr(marks) == kind + std::to_string(sizeof(T));
  }
};

/// Removes the magic string, the version and the header from `content`, and returns the header.
inline std::string_view take_npy_header(std::string_view& content) {
  require(content.size() >= 12 && content.substr(0, 6) == "\x93NUMPY" && content[6] >= 1 &&
              content[6] <= 3 && content[7] == 0,
          "an array is not in version 1.0, 2.0 or 3.0 of NumPy's format");
  const std::size_t start = content[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = start; i-- > 8;) length = 256 * length + std::uint8_t(content[i]);
  require(length <= content.size() - start, "an array's header is cut short");
  const std::string_view header = content.substr(start, length);
  content.remove_prefix(start + length);
  return header;
}

/// The format leaves the order of the keys, the quotes, the spacing and the padding to the writer.
inline NpyArray read_npy(std::string_view content) {
  PythonLiteral header(take_npy_header(content));
  std::optional<std::string_view> type;
  std::optional<bool> is_fortran;
  std::optional<std::vector<std::size_t>> shape;
  header.items("{", "}", [&] {
    const std::string_view key = header.string();
    header.expect(":");
    if (key == "descr") {
      type = header.string();
    } else if (key == "fortran_order") {
      is_fortran = header.boolean();
    } else {
      require(key == "shape", PythonLiteral::fault);
      shape = header.counts();
    }
  });
  if (!type || !is_fortran || !shape || !header.is_finished())
    throw std::invalid_argument(PythonLiteral::fault);
  require(!*is_fortran, "an array is not in C order");
  return {*type, *shape, content};
}

}  // namespace dbl::detail
