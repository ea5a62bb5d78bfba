// Queries from a JSON list. Each is a list of numbers, with null for a gap; an object of named
// values; a string; a node id; or a series, as a list of steps that are lists of numbers.
#pragma once

#include <cmath>
#include <dbl/io/saved_model.hpp>
#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

/// Queries, with the memory that they borrow.
class Queries {
 public:
  explicit Queries(const nlohmann::json& list) {
    for (const nlohmann::json& item : list) {
      if (item.is_array() && !item.empty() && item[0].is_array()) {
        std::vector<double>& steps = rows_.emplace_back();
        for (const nlohmann::json& step : item) {
          if (step.size() != item[0].size())
            throw std::invalid_argument("the steps differ in size");
          append(step, steps);
        }
        all_.emplace_back(dbl::DenseRows<double>{steps.data(), item.size(), item[0].size()});
      } else if (item.is_array()) {
        append(item, rows_.emplace_back());
        all_.emplace_back(dbl::Span<const double>(rows_.back()));
      } else if (item.is_object()) {
        std::vector<dbl::Field>& fields = records_.emplace_back();
        for (const auto& entry : item.items())
          fields.push_back(field(kept(entry.key()), entry.value()));
        all_.emplace_back(dbl::Fields(fields));
      } else if (item.is_string()) {
        all_.emplace_back(kept(item.get<std::string>()));
      } else {
        all_.emplace_back(item.get<dbl::NodeId>());
      }
    }
  }

  const std::vector<dbl::Query>& all() const { return all_; }

 private:
  std::string_view kept(const std::string& text) { return texts_.emplace_back(text); }

  dbl::Field field(std::string_view name, const nlohmann::json& value) {
    if (value.is_null()) return {name, nullptr};
    if (value.is_string()) return {name, kept(value.get<std::string>())};
    if (value.is_boolean()) return {name, value.get<bool>()};
    return {name, value.get<double>()};
  }

  static void append(const nlohmann::json& numbers, std::vector<double>& values) {
    for (const nlohmann::json& number : numbers)
      values.push_back(number.is_null() ? std::nan("") : number.get<double>());
  }

  // A query borrows its memory, and a deque does not move what it holds.
  std::deque<std::vector<double>> rows_;
  std::deque<std::string> texts_;
  std::deque<std::vector<dbl::Field>> records_;
  std::vector<dbl::Query> all_;
};
