// Queries from a JSON list. Each is a list of numbers, a string or a node id.
#pragma once

#include <dbl/io/saved_model.hpp>
#include <deque>
#include <string>
#include <vector>

/// Queries, with the memory that they borrow.
class Queries {
 public:
  explicit Queries(const nlohmann::json& list) {
    for (const nlohmann::json& item : list) {
      if (item.is_array()) {
        all_.emplace_back(
            dbl::Span<const double>(rows_.emplace_back(item.get<std::vector<double>>())));
      } else if (item.is_string()) {
        all_.emplace_back(std::string_view(texts_.emplace_back(item.get<std::string>())));
      } else {
        all_.emplace_back(item.get<dbl::NodeId>());
      }
    }
  }

  const std::vector<dbl::Query>& all() const { return all_; }

 private:
  // A query borrows its memory, and a deque does not move what it holds.
  std::deque<std::vector<double>> rows_;
  std::deque<std::string> texts_;
  std::vector<dbl::Query> all_;
};
