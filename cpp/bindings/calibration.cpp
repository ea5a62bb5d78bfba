// The rules of prediction sets, intervals and confident answers.
#include "dbl/bounds/calibration.hpp"

#include "records.hpp"

namespace dbl::bindings {
namespace {

Array<bool> mark_sets(const Cutoffs& cutoffs, const Array<double>& probabilities) {
  const DenseRows<double> rows = view(probabilities);
  return filled<bool>({rows.size(), rows.columns}, 1, [&](bool* out, const Execution& execution) {
    parallel_for(execution, rows.size(), 4096,
                 [&](std::size_t row) { cutoffs.mark_set(rows[row], out + row * rows.columns); });
  });
}

}  // namespace

void bind_calibration(py::module_& module) {
  py::class_<Cutoffs>(module, "Cutoffs")
      .def_readonly("scores", &Cutoffs::scores)
      .def_readonly("rows", &Cutoffs::rows)
      .def_readonly("rows_needed", &Cutoffs::rows_needed)
      .def("mark_sets", &mark_sets);
  py::class_<ConfidenceRule>(module, "ConfidenceRule")
      .def_readonly("threshold", &ConfidenceRule::threshold)
      .def_readonly("rows", &ConfidenceRule::rows)
      .def_readonly("rows_needed", &ConfidenceRule::rows_needed);
  py::class_<Calibration>(module, "Calibration")
      .def(py::init([](const py::dict& record) { return Calibration(to_record(record)); }))
      .def("cutoffs",
           [](const Calibration& calibration, double share, std::optional<double> delta,
              bool by_class, bool allow_repeats) {
             return calibration.cutoffs({share, delta, by_class, allow_repeats});
           })
      .def("confidence", &Calibration::confidence);
}

}  // namespace dbl::bindings
