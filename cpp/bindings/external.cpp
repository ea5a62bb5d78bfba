// Distances that come from Python: a matrix, or a function.
#include <algorithm>

#include "common.hpp"
#include "dbl/metrics/precomputed.hpp"
#include "dbl/search/cover_tree.hpp"

namespace dbl::bindings {
namespace {

/// An element of a list that outlives the view. Reading it needs the GIL.
struct Item {
  py::handle list;
  std::size_t position = 0;
};

struct Items {
  py::handle list;
  std::size_t count = 0;

  std::size_t size() const { return count; }
  Item operator[](std::size_t i) const { return {list, i}; }
};

/// Calls function(query list, query position, point list, point position).
class Callback {
 public:
  Callback(py::handle function, bool is_metric) : function_(function), is_metric_(is_metric) {}

  bool has_triangle_inequality() const { return is_metric_; }
  static double rounding() { return 1e-6; }  // the function may work in float32

  class Query {
   public:
    explicit Query(const Callback& metric) : function_(metric.function_) {}

    void prepare(const Item& query) { query_ = query; }

    double distance(const Item& point, double /*bound*/) const {
      const py::gil_scoped_acquire gil;
      return function_(query_.list, query_.position, point.list, point.position).cast<double>();
    }

    /// Takes the GIL once for the batch.
    template <class Points>
    void distances(const Points& points, Span<const PointId> ids, double bound, double* out) const {
      const py::gil_scoped_acquire gil;
      for (std::size_t i = 0; i < ids.size(); ++i) out[i] = distance(points[ids[i]], bound);
    }

   private:
    py::handle function_;
    Item query_;
  };

 private:
  py::handle function_;
  bool is_metric_;
};

struct ReadItems {
  template <class Use>
  auto operator()(const py::object& list, const Use& use) const {
    return use(Items{list, py::len(list)});
  }
};

SearcherPointer callback(const py::object& list, const py::function& function, bool tree) {
  const Callback metric(function, tree);
  const py::object owner = py::make_tuple(list, function);
  const Items points{list, py::len(list)};
  const std::size_t threads = 1;
  if (tree)
    return make_searcher<CoverTree<Callback, Items>>(owner, ReadItems(), metric, points, threads);
  return make_searcher<Scan<Callback, Items>>(owner, ReadItems(), metric, points, threads);
}

struct ReadDistances {
  std::size_t last_column;

  template <class Use>
  auto operator()(const py::object& rows, const Use& use) const {
    const std::size_t width = extent(rows, 1);
    require(width > last_column, "the rows of distances are too short");
    return ReadDense{width}(rows, use);
  }
};

SearcherPointer precomputed(const Array<std::int64_t>& columns, std::size_t threads) {
  const Span<const std::int64_t> points = vector_view(columns);
  require(!points.empty(), "an index needs at least one point");
  const ReadDistances read{
      static_cast<std::size_t>(*std::max_element(points.begin(), points.end()))};
  return make_searcher<Scan<Precomputed, Span<const std::int64_t>>>(columns, read, Precomputed(),
                                                                    points, threads);
}

}  // namespace

void bind_external(py::module_& module) {
  module.def("callback", &callback);
  module.def("precomputed", &precomputed);
}

}  // namespace dbl::bindings
