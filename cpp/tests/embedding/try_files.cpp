// try_files queries.json FILE...  Prints, for each file, how it fared. It is built with sanitizers.
#include <fstream>
#include <iostream>
#include <optional>

#include "../../examples/queries.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): GCC has no header
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*,
                                                                  std::size_t),
                                                         void (*)(const volatile void*));

namespace {

static_assert(!std::is_copy_constructible_v<dbl::SavedModel::Server>);

std::size_t allocations = 0;

/// Returns what a second round of the queries allocates.
std::size_t serve(const char* path, const Queries& queries) {
  const std::size_t at_first = allocations;
  std::optional<dbl::SavedModel> model(path);
  dbl::SavedModel::Server first(*model);
  const bool has_guarantees = model->has_guarantees();
  const bool is_classifier = model->is_classifier();
  dbl::Cutoffs cutoffs;
  dbl::ConfidenceRule rule;
  if (has_guarantees) cutoffs = model->calibration().cutoffs({0.6, 0.3, is_classifier});
  if (has_guarantees && is_classifier) rule = model->calibration().confidence(0.4, 0.3);
  model.reset();  // the server keeps it alive
  dbl::SavedModel::Server server(std::move(first));
  const auto ask = [&](const dbl::Query& query) {
    server.values(query);
    if (!has_guarantees) return;
    if (!is_classifier) return static_cast<void>(server.predict_interval(query, cutoffs));
    server.predict_set(query, cutoffs);
    server.is_confident(query, rule);
  };
  for (const dbl::Query& query : queries.all()) ask(query);
  const std::size_t warm = allocations;
  if (warm == at_first) std::abort();  // the hook counts nothing
  for (const dbl::Query& query : queries.all()) ask(query);
  return allocations - warm;
}

}  // namespace

int main(int count, char** arguments) try {
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, std::size_t) { ++allocations; }, [](const volatile void*) {});
  const Queries queries(nlohmann::json::parse(std::ifstream(arguments[1])));
  for (int i = 2; i < count; ++i) {
    try {
      const std::size_t later = serve(arguments[i], queries);
      std::cout << "served with " << later << " allocations\n";
    } catch (const std::exception& error) {
      std::cout << "refused: "
                << nlohmann::json(error.what())
                       .dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)
                << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
