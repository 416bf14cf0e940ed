// `delta info`: what models take and give, how runs stand, and how they differ.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ml/model/model.h"
#include "runs/report/run_wording.h"

namespace delta::ml {

struct StoredModel {
  std::filesystem::path path;
  Model model;
};

struct Inventory {
  std::vector<StoredModel> models;
  std::vector<StoredRun> runs;
  // Whether there could have been several, so that a script gets a list however many runs a folder holds.
  bool is_list = false;
};

// Each path is a model, a run's folder or a folder of runs.
Inventory take_inventory(const std::vector<std::filesystem::path>& paths);

std::string report_text(const Inventory& inventory);
config::Value report_fields(const Inventory& inventory);
std::string report_text(const StoredModel& stored);
config::Value report_fields(const StoredModel& stored);
std::string report_text(const StoredRun& run);
config::Value report_fields(const StoredRun& run);

// Each name on the left, and its text of one line or several on the right. An empty text is left out.
std::string lay_out_facts(const NamedTexts& facts);

}  // namespace delta::ml
