#include "common.hpp"
#include "dbl/metrics/levenshtein.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/string_scan.hpp"

namespace dbl::bindings {
namespace {

/// Offsets and symbols.
using Packed = std::tuple<Array<std::int64_t>, Array<std::uint32_t>>;

Strings strings_view(const Packed& packed) {
  const Span<const std::int64_t> offsets = vector_view(std::get<0>(packed));
  const Span<const std::uint32_t> symbols = vector_view(std::get<1>(packed));
  require(
      !offsets.empty() && static_cast<std::size_t>(offsets[offsets.size() - 1]) == symbols.size(),
      "the offsets do not fit the symbols");
  return {offsets.data(), symbols.data(), offsets.size() - 1};
}

struct ReadStrings {
  template <class Use>
  auto operator()(const py::object& packed, const Use& use) const {
    return use(strings_view(packed.cast<Packed>()));
  }
};

SearcherPointer levenshtein(const Packed& packed, bool tree, std::size_t threads) {
  const py::object owner = py::cast(packed);
  const Strings points = strings_view(packed);
  if (tree)
    return make_searcher<CoverTree<Levenshtein, Strings>>(owner, ReadStrings(), Levenshtein(),
                                                          points, threads);
  return make_searcher<StringScan>(owner, ReadStrings(), Levenshtein(), points, threads);
}

}  // namespace

void bind_strings(py::module_& module) { module.def("levenshtein", &levenshtein); }

}  // namespace dbl::bindings
