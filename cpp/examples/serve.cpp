// Serve a model that Python saved:  serve model.npz < queries.json
#include <chrono>
#include <iostream>

#include "queries.hpp"

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: serve model.npz < queries.json");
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

  const auto start = std::chrono::steady_clock::now();
  for (const dbl::Query& query : queries.all()) server.values(query);
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  answers["microseconds_per_query"] = taken.count() / static_cast<double>(queries.all().size());
  std::cout << answers << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
