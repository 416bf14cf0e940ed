// Every family of operations.
#pragma once

#include "delta/graph/ops/classes.h"
#include "delta/graph/ops/convolution.h"
#include "delta/graph/ops/dropout.h"
#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/resampling.h"
#include "delta/graph/ops/sources.h"
#include "delta/graph/ops/team_sums.h"
#include "delta/graph/ops/update.h"
