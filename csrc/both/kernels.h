// The kernels that are written once for both devices. Include cpu/lanes.h or cuda/lanes.h first.
//
// Their arguments come in the order that kgdgl/ops/fusion.py gives. A gradient that is null is not wanted, or is zero.
#pragma once

#include "both/absent_items.h"
#include "both/degree_factors.h"
#include "both/folded_labels.h"
#include "both/graph_shares.h"
#include "both/label_losses.h"
#include "both/mixed_scores.h"
#include "both/relation_grid.h"
#include "both/run_products.h"
#include "both/shared_attention.h"
#include "both/split_in_time.h"
#include "both/split_likes.h"
#include "both/target_losses.h"
#include "both/unit_rows.h"
