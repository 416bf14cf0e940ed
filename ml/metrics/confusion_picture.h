// A confusion matrix as a picture.
#pragma once

#include <string>

#include "imagery/rasters/classes.h"
#include "ml/metrics/confusion.h"

namespace delta::ml {

// The bytes of a one-page PDF. Rows are the truth, and a cell's shade is its share of its row.
std::string confusion_pdf(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                          const std::string& title);

}  // namespace delta::ml
