// A small finished run, whose scores are easy to work out by hand.
#pragma once

#include "config/yaml.h"
#include "runs/folder/stored_run.h"
#include "tests/support/occurrences.h"

namespace delta::testing {

// Of 60 pixels of forest, 54 are right; of 40 of water, 30. So the IoUs are 54/70 and 30/46.
inline ml::StoredRun example_run() {
  ml::ConfusionMatrix confusion(2);
  confusion.add(0, 0, 54);
  confusion.add(0, 1, 6);
  confusion.add(1, 0, 10);
  confusion.add(1, 1, 30);
  const ml::Figures scores{{"val_accuracy", 0.84}, {"val_mean_iou", 0.7118}, {"val_loss", 0.5}};
  return {.folder = "runs/lakes",
          .record = {.id = "0123456789abcdef0123456789abcdef",
                     .status = ml::RunStatus::finished,
                     .started = "2025-03-09T14:05:00.000000Z",
                     .finished = "2025-03-09T14:07:05.000000Z",
                     .starts = {{"2025-03-09T14:05:00.000000Z", 0, "1.0", "cpu", 4}},
                     .network = "unet",
                     .parameters = 1234,
                     .classes = {{1, "forest", 0x208020}, {2, "water", 0x2040c0}},
                     .data = {{"training", 3, 5000, "aaaa"}, {"validation", 1, 100, "bbbb"}},
                     .step = 100,
                     .total_steps = 100,
                     .steps_per_epoch = 50,
                     .seconds = 125,
                     .validation = ml::Scoring{100, confusion, scores}},
          .config = config::parse_yaml("train: {seed: 7}"),
          .metrics = {{"loss", "val_accuracy", "val_mean_iou", "val_loss"}, {{2, 100, scores}}},
          .progress = {{"loss", "megapixels_per_second"},
                       {{1, 50, {{"loss", 1}, {"megapixels_per_second", 1}}},
                        {2, 100, {{"loss", 0.4}, {"megapixels_per_second", 3}}}}}};
}

}  // namespace delta::testing
