// Deals labels out by scenes or squares, which are cut smaller only where a class needs that.
#pragma once

#include "ml/splits/balance.h"
#include "ml/splits/hold_out.h"
#include "ml/splits/plots.h"

namespace delta::ml {

struct DealtPlot : Plot, SplitUnit {
  bool is_counted = false;
};

// parts[0] comes with all the labels, and the others with none. Gives the plots as they were dealt.
std::vector<DealtPlot> deal_squares(std::vector<Dataset>& parts, const Quotas& quotas, const Split& split);

}  // namespace delta::ml
