// The whole core.
#pragma once

#include "dbl/metrics/levenshtein.hpp"
#include "dbl/metrics/mahalanobis.hpp"
#include "dbl/metrics/minkowski.hpp"
#include "dbl/metrics/precomputed.hpp"
#include "dbl/metrics/shortest_path.hpp"
#include "dbl/model/election.hpp"
#include "dbl/model/predict.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/dense_scan.hpp"
#include "dbl/search/graph_scan.hpp"
#include "dbl/search/index.hpp"
#include "dbl/search/scan.hpp"
#include "dbl/search/sparse_scan.hpp"
#include "dbl/search/whitened.hpp"
