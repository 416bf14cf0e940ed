// Scores as text, for people and for programs.
#pragma once

#include <string>

#include "config/value.h"
#include "imagery/rasters/classes.h"
#include "ml/metrics/intervals.h"

namespace delta::ml {

// "0.951 to 0.990", with the ends rounded outwards.
std::string format_interval(const ScoreInterval& interval, const char* between = " to ");
// The same for a figure in the units of the labels.
std::string format_error_interval(const ScoreInterval& interval);
// A list of its two ends, or null.
config::Value interval_field(const std::optional<ScoreInterval>& interval);

// "1,200 pixels in 16 blocks"
std::string describe_support(int64_t pixels, const Evidence& evidence, std::string_view noun = "pixel");
// "no 'road' and only 86 pixels of 'water'", which completes "the labels hold ...". Empty if no class is scarce.
std::string describe_scarcity(const Scores& scores, const Evidence& evidence, const imagery::ClassTable& classes);

// A line with the intervals of accuracy and mean IoU, if there are any.
std::string class_interval_line(const JudgedScores& scores);
// Rows for each class, then the overall scores.
std::string score_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                        const Evidence& evidence = {});
config::Value fields_of(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                        const Evidence& evidence = {});

// The matrix itself, with rows for the truth.
std::string confusion_table(const ConfusionMatrix& confusion, const imagery::ClassTable& classes);

// Without classes: a line with the figures' intervals, and fields for the figures, their intervals and their units.
std::string error_interval_line(const Evidence& evidence);
config::Value error_fields(const Evidence& evidence);

// The classes that the labels hold enough of, and that no labelled pixel was given.
std::vector<size_t> missed_classes(const JudgedScores& scores);

// Warns if there are any. `purpose` is "validation" or "test".
void warn_of_missed_classes(const ConfusionMatrix& confusion, const imagery::ClassTable& classes,
                            const Evidence& evidence, std::string_view purpose);

}  // namespace delta::ml
