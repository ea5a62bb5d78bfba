// Euclidean search as an embedder writes it, behind C functions that embedded.py calls.
#include <dbl/dbl.hpp>

namespace {

/// The arguments of a search. The layout is that of the Job in embedded.py.
struct Job {
  const float* points;
  const float* queries;
  double* distances;
  std::int64_t* indices;
  std::size_t n_points;
  std::size_t n_queries;
  std::size_t columns;
  std::size_t k;
  std::size_t per_call;
};

template <class Searcher>
void search(const Job& job) {
  const dbl::DenseRows<float> points{job.points, job.n_points, job.columns};
  const dbl::Index<Searcher> index(dbl::Minkowski(2, job.columns), points);
  typename dbl::Index<Searcher>::Cursor cursor(index, job.k);
  for (std::size_t row = 0; row < job.n_queries; row += job.per_call) {
    const dbl::DenseRows<float> some{job.queries + row * job.columns, job.per_call, job.columns};
    double* const distances = job.distances + row * job.k;
    std::int64_t* const indices = job.indices + row * job.k;
    if (job.per_call == 1) {
      cursor.search(some, 0, distances, indices);
    } else {
      index.search(some, job.k, distances, indices);
    }
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" void search_by_scan(const Job* job) { search<dbl::DenseScan<float>>(*job); }
extern "C" void search_by_tree(const Job* job) { search<dbl::KdTree<float>>(*job); }
#pragma GCC visibility pop
