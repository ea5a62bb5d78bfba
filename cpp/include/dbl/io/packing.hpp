// The packed form of an array in a model file: small integers, which deflate well.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "dbl/points.hpp"

namespace dbl::detail {

/// The packed arrays of one file have at most so many entries, which bounds what a small file can
/// make its reader allocate.
inline constexpr std::size_t most_packed_entries = std::size_t{1} << 24;

/// How a matrix was packed. Each entry has a code of `width` bytes. All the lowest bytes come
/// first, then the second ones, and so on. The codes 0, 1, 2, 3 stand for 0, -1, 1, -2.
struct Packing {
  std::size_t rows;
  std::size_t columns;
  /// The bytes of an unpacked entry.
  std::size_t item_size;
  std::size_t width;
  /// Whether a code is to be added to the one above it.
  bool is_difference;
  /// If so, an entry is a float: its code times 2 to the sum of `shift`, a byte for its column and
  /// a byte for its row. Those bytes precede the codes. If not, its bits are the code << shift.
  bool is_scaled;
  int shift;

  std::size_t entries() const { return rows * columns; }

  /// Checks the fields, and returns the number of packed bytes.
  std::size_t size() const {
    const bool is_float = item_size == sizeof(float) || item_size == sizeof(double);
    require(
        rows <= most_packed_entries && columns <= most_packed_entries &&
            entries() <= most_packed_entries && item_size >= 1 && item_size <= 8 && width >= 1 &&
            width <= 8 &&
            (is_scaled ? is_float && shift >= -1100 && shift <= 1100 : shift >= 0 && shift < 64),
        "an array's packing is out of range");
    return (is_scaled ? columns + rows : 0) + width * entries();
  }

  /// Writes entries() * item_size bytes.
  void unpack(std::string_view packed, char* out) const {
    require(packed.size() == size(), "a packed array is cut short");
    const auto byte = [&](std::size_t place) { return static_cast<std::uint8_t>(packed[place]); };
    const std::size_t first = size() - width * entries();
    if (entries() == 0) return;
    std::vector<std::uint64_t> above(columns);
    for (std::size_t i = 0, at = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j, ++at, out += item_size) {
        std::uint64_t code = 0;
        for (std::size_t plane = 0; plane < width; ++plane)
          code |= std::uint64_t{byte(first + plane * entries() + at)} << 8 * plane;
        code = (code >> 1) ^ (0 - (code & 1));
        if (is_difference) code = above[j] += code;
        is_scaled ? write_float(code, shift + byte(j) + byte(columns + i), out)
                  : write_bits(code << shift, out);
      }
    }
  }

 private:
  void write_bits(std::uint64_t bits, char* out) const { std::memcpy(out, &bits, item_size); }

  void write_float(std::uint64_t code, int exponent, char* out) const {
    const auto whole = static_cast<std::int64_t>(code);
    if (item_size == sizeof(float)) {
      const float value = std::ldexp(static_cast<float>(whole), exponent);
      std::memcpy(out, &value, sizeof value);
    } else {
      const double value = std::ldexp(static_cast<double>(whole), exponent);
      std::memcpy(out, &value, sizeof value);
    }
  }
};

}  // namespace dbl::detail
