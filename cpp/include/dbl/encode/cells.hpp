// What a piece of text in a table stands for: a gap, a number, a time, or just itself.
//
// A cell is read on its own, so its meaning depends neither on its column's type nor on other rows.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "dbl/points.hpp"

namespace dbl {

/// One value of a table. A time is in seconds since 1970 began, in UTC.
struct Cell {
  CellKind kind = CellKind::gap;
  double number = 0;
  Text text = {nullptr, 0};
};

namespace detail {

inline bool is_ascii_blank(std::uint32_t symbol) {
  return symbol == ' ' || (symbol >= '\t' && symbol <= '\r');
}

inline bool is_blank(std::uint32_t symbol) {
  constexpr std::array<std::uint32_t, 9> others{0x85,   0xA0,   0x1680, 0x2028, 0x2029,
                                                0x202F, 0x205F, 0x3000, 0xFEFF};
  if (symbol < 0x80) return is_ascii_blank(symbol);
  return (symbol >= 0x2000 && symbol <= 0x200B) ||
         std::find(others.begin(), others.end(), symbol) != others.end();
}

template <bool (*IsBlank)(std::uint32_t) = is_blank>
Text trimmed(Text text) {
  const std::uint32_t* first = text.begin();
  const std::uint32_t* end = text.end();
  while (first < end && IsBlank(*first)) ++first;
  while (first < end && IsBlank(end[-1])) --end;
  return {first, static_cast<std::size_t>(end - first)};
}

constexpr std::uint32_t ascii_lower(std::uint32_t symbol) {
  return symbol >= 'A' && symbol <= 'Z' ? symbol + ('a' - 'A') : symbol;
}

/// A reader of short ASCII text in lower case, from left to right.
class Scanner {
 public:
  static constexpr std::size_t longest = 40;

  explicit Scanner(std::string_view text) : rest_(text) {}

  /// Accepts the forms of Python's float(), but no infinity, and no more digits than an id has.
  std::optional<double> number() {
    // strtod follows the locale, so it gets the digits with no decimal point.
    std::array<char, longest + 16> plain{};
    std::size_t size = 0;
    const double sign = read_sign();
    for (; is_digit(); rest_.remove_prefix(1)) plain[size++] = rest_[0];
    const std::size_t whole = size;
    if (skip("."))
      for (; is_digit(); rest_.remove_prefix(1)) plain[size++] = rest_[0];
    const int power = skip("e") ? exponent() : 0;
    if (size == 0 || whole > 20 || !is_done()) return {};
    std::snprintf(&plain[size], 16, "e%d", power - static_cast<int>(size - whole));
    const double value = sign * std::strtod(plain.data(), nullptr);
    return std::isfinite(value) ? std::optional(value) : std::nullopt;
  }

  /// Returns the seconds since midnight of a time such as 9:30 or 09:30:15.25.
  std::optional<double> time_of_day() {
    const std::int64_t microseconds = clock();
    return seconds_if_done(microseconds);
  }

  /// Accepts year-month-day or year/month/day, then perhaps a time of day and a zone.
  std::optional<double> date() {
    const int year = digits(4, 4, 9999);
    const std::string_view separator = rest_.substr(0, 1) == "/" ? "/" : "-";
    expect(separator);
    const int month = digits(1, 2, 12);
    expect(separator);
    const int day = digits(1, 2, 31);
    if (has_failed_ || month == 0 || day == 0 || days(year, month, day) >= days(year, month + 1, 1))
      return {};
    std::int64_t microseconds = days(year, month, day) * 86'400'000'000;
    if (skip("t") || skip(" ")) {
      microseconds += clock();
      skip(" ");
      if (!rest_.empty() && !skip("z") && !skip("utc")) microseconds -= zone();
    }
    return seconds_if_done(microseconds);
  }

 private:
  /// Counts from 1970. Years start in March here, so that the leap day ends one.
  static std::int64_t days(int year, int month, int day) {
    const int years = year + 400 - static_cast<int>(month < 3);  // month 13 is the next January
    const int months = (month + 9) % 12;
    return 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day -
           865'566;
  }

  std::int64_t clock() {
    std::int64_t seconds = std::int64_t{3600} * digits(1, 2, 23);
    expect(":");
    seconds += std::int64_t{60} * digits(2, 2, 59);
    if (skip(":")) seconds += digits(2, 2, 60);
    std::int64_t microseconds = seconds * 1'000'000;
    if (skip(".")) {
      for (std::int64_t unit = 100'000; is_digit(); unit /= 10)
        microseconds += unit * digits(1, 1, 9);
    }
    return microseconds;
  }

  std::int64_t zone() {
    const int sign = read_sign();
    std::int64_t minutes = std::int64_t{60} * digits(2, 2, 23);
    if (skip(":") || is_digit()) minutes += digits(2, 2, 59);
    return sign * minutes * 60'000'000;
  }

  int exponent() {
    const int sign = read_sign();
    return sign * digits(1, 3, 999);
  }

  int read_sign() {
    if (skip("-")) return -1;
    skip("+");
    return 1;
  }

  int digits(int fewest, int most, int highest) {
    int value = 0;
    int count = 0;
    for (; count < most && is_digit(); ++count, rest_.remove_prefix(1))
      value = 10 * value + (rest_[0] - '0');
    has_failed_ |= count < fewest || value > highest;
    return value;
  }

  bool skip(std::string_view word) {
    const bool is_next = rest_.substr(0, word.size()) == word;
    if (is_next) rest_.remove_prefix(word.size());
    return is_next;
  }

  void expect(std::string_view word) { has_failed_ |= !skip(word); }
  bool is_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }
  bool is_done() const { return rest_.empty() && !has_failed_; }

  std::optional<double> seconds_if_done(std::int64_t microseconds) const {
    return is_done() ? std::optional(static_cast<double>(microseconds) / 1e6) : std::nullopt;
  }

  std::string_view rest_;
  bool has_failed_ = false;
};

}  // namespace detail

/// Returns what a string stands for. True and false are 1 and 0.
inline Cell read_cell(Text given) {
  using detail::Scanner;
  const Cell as_text{CellKind::text, 0, given};
  const Text text = detail::trimmed(given);
  if (text.size() > Scanner::longest) return as_text;
  std::array<char, Scanner::longest> letters{};
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] >= 0x80) return as_text;
    letters[i] = static_cast<char>(detail::ascii_lower(text[i]));
  }
  const std::string_view word(letters.data(), text.size());
  for (const std::string_view gap : {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"})
    if (word == gap) return {};
  if (word == "true" || word == "false") return {CellKind::number, word == "true" ? 1.0 : 0.0};
  if (word[0] > '9') return as_text;
  if (const auto number = Scanner(word).number()) return {CellKind::number, *number};
  if (const auto seconds = Scanner(word).time_of_day()) return {CellKind::number, *seconds};
  if (const auto seconds = Scanner(word).date()) return {CellKind::time, *seconds};
  return as_text;
}

}  // namespace dbl
