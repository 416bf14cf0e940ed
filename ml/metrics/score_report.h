// Scores as text, for people and for programs.
#pragma once

#include <string>

#include "config/value.h"
#include "imagery/rasters/classes.h"
#include "ml/metrics/confusion.h"

namespace delta::ml {

// A row for each class, then the overall scores.
std::string score_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes);
config::Value fields_of(const ConfusionMatrix& confusion, const imagery::ClassTable& classes);

// The matrix itself, with rows for the truth.
std::string confusion_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes);

// Warns if the model gave every pixel one class although the truth has several, or never gave a class that occurs.
void warn_if_collapsed(const ConfusionMatrix& confusion, const imagery::ClassTable& classes);

}  // namespace delta::ml
