// All that an application needs to index, fit, predict and certify. It depends on no library.
// To serve a model that Python saved, include "dbl/io/saved_model.hpp".
#pragma once

#include "dbl/bounds/calibration.hpp"
#include "dbl/bounds/holdout.hpp"
#include "dbl/metrics/cosine.hpp"
#include "dbl/metrics/haversine.hpp"
#include "dbl/metrics/levenshtein.hpp"
#include "dbl/metrics/precomputed.hpp"
#include "dbl/model/classifier.hpp"
#include "dbl/model/regressor.hpp"
#include "dbl/search/bit_scan.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/dense_scan.hpp"
#include "dbl/search/graph_scan.hpp"
#include "dbl/search/image_search.hpp"
#include "dbl/search/kd_tree.hpp"
#include "dbl/search/key_scan.hpp"
#include "dbl/search/overlap_scan.hpp"
#include "dbl/search/series_scan.hpp"
#include "dbl/search/sparse_scan.hpp"
#include "dbl/search/string_scan.hpp"
