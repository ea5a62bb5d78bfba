// Serve a model that Python saved:  serve model.npz [coverage] < queries.json
#include <chrono>
#include <iostream>

#include "queries.hpp"

namespace {

/// Adds the answers that hold for this share of the rows.
void add_guarantees(const dbl::SavedModel& model, const Queries& queries, double share,
                    nlohmann::json& answers) {
  dbl::SavedModel::Server server(model);
  const dbl::Cutoffs cutoffs = model.calibration().cutoffs({share});
  if (!model.is_classifier()) {
    for (const dbl::Query& query : queries.all()) {
      for (const auto& [lower, upper] : server.predict_interval(query, cutoffs))
        answers["intervals"].push_back({lower, upper});
    }
    return;
  }
  const dbl::ConfidenceRule rule = model.calibration().confidence(1 - share);
  for (const dbl::Query& query : queries.all()) {
    const dbl::Span<const std::size_t> set = server.predict_set(query, cutoffs);
    answers["sets"].push_back(std::vector<std::size_t>(set.begin(), set.end()));
    answers["is_confident"].push_back(server.is_confident(query, rule));
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2) throw std::invalid_argument("usage: serve model.npz [coverage] < queries.json");
  const dbl::SavedModel model(arguments[1]);
  dbl::SavedModel::Server server(model);
  const Queries queries(nlohmann::json::parse(std::cin));

  nlohmann::json answers;
  for (const dbl::Query& query : queries.all()) {
    if (model.is_classifier())
      answers["classes"].push_back(model.class_names()[server.classify(query)]);
    const dbl::Span<const double> values = server.values(query);
    answers["values"].push_back(std::vector<double>(values.begin(), values.end()));
  }
  if (count > 2) add_guarantees(model, queries, std::stod(arguments[2]), answers);

  const auto start = std::chrono::steady_clock::now();
  for (const dbl::Query& query : queries.all()) server.values(query);
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  answers["microseconds_per_query"] = taken.count() / static_cast<double>(queries.all().size());
  std::cout << answers << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
