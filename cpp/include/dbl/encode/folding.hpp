// Folding: one spelling for the texts that differ only in letter case, in how their accents are
// encoded, or in the blanks around them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/encode/cells.hpp"

namespace dbl {

/// An ascending row for each letter beyond ASCII that folding changes: the letter, and then the
/// symbols that it becomes, padded with zeros. They are in lower case, with accents split off.
using FoldingTable = DenseRows<std::uint32_t>;

namespace detail {

/// Returns the Hangul syllable that `before` and `letter` make together, or 0. Unicode defines the
/// 11,172 syllables by this arithmetic, so joining their letters needs no table.
constexpr std::uint32_t joined_hangul(std::uint32_t before, std::uint32_t letter) {
  constexpr std::uint32_t syllables = 0xAC00, leads = 0x1100, vowels = 0x1161, tails = 0x11A7;
  if (letter - vowels < 21 && before - leads < 19)
    return syllables + ((before - leads) * 21 + letter - vowels) * 28;
  if (letter - tails - 1 < 27 && before - syllables < 11172 && (before - syllables) % 28 == 0)
    return before + letter - tails;
  return 0;
}

}  // namespace detail

/// Appends the folded text to `out`.
inline void append_folded(Text text, const FoldingTable& table, std::vector<std::uint32_t>& out) {
  const std::size_t start = out.size();
  for (const std::uint32_t symbol : detail::trimmed(text)) {
    if (symbol < 0x80) {
      out.push_back(detail::ascii_lower(symbol));
      continue;
    }
    std::size_t row = 0;
    for (std::size_t end = table.size(); row < end;) {
      const std::size_t middle = (row + end) / 2;
      table[middle][0] < symbol ? row = middle + 1 : end = middle;
    }
    const std::uint32_t before = out.size() > start ? out.back() : 0;
    if (row < table.size() && table[row][0] == symbol) {
      for (std::size_t i = 1; i < table.columns && table[row][i] != 0; ++i)
        out.push_back(table[row][i]);
    } else if (const std::uint32_t syllable = detail::joined_hangul(before, symbol)) {
      out.back() = syllable;
    } else {
      out.push_back(symbol);
    }
  }
}

}  // namespace dbl
