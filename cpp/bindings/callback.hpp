// A Python function as a metric.
#pragma once

#include "common.hpp"

namespace dbl::bindings {

/// A metric that calls function(query list, query position, point list, point position).
class Callback {
 public:
  Callback(py::handle function, bool is_metric) : function_(function), is_metric_(is_metric) {}

  bool has_triangle_inequality() const { return is_metric_; }
  static double rounding() { return 1e-6; }  // the function may work in float32

  /// One query, which is passed to each call.
  class Query {
   public:
    explicit Query(const Callback& metric) : function_(metric.function_) {}

    void prepare(const Objects& query) { query_ = query; }

    double distance(const Objects& point, double /*bound*/) const {
      const WithGil gil;
      const py::tuple arguments =
          py::make_tuple(list_of(query_), query_.start, list_of(point), point.start);
      const auto result = py::reinterpret_steal<py::object>(
          call_python([&] { return PyObject_CallObject(function_.ptr(), arguments.ptr()); }));
      if (!result) throw py::error_already_set();
      return result.cast<double>();
    }

    /// Takes the GIL once for the batch.
    template <class Points>
    void distances(const Points& points, Span<const PointId> ids, double bound, double* out) const {
      const WithGil gil;
      for (std::size_t i = 0; i < ids.size(); ++i) out[i] = distance(points[ids[i]], bound);
    }

   private:
    static py::handle list_of(const Objects& item) { return static_cast<PyObject*>(item.list); }

    py::handle function_;
    Objects query_;
  };

 private:
  py::handle function_;
  bool is_metric_;
};

}  // namespace dbl::bindings
