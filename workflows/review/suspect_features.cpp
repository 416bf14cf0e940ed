#include "workflows/review/suspect_features.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <utility>

#include "ml/opinions/undrawn.h"
#include "workflows/review/residuals.h"

namespace delta::ml {

using imagery::BurntLabels;

// By how much more than others of its class a feature must be given the suggested one.
constexpr double kNotableExcess = 0.3;

void FeatureJudge::add(const Opinions& opinions) {
  const auto& [index, piece] = opinions.piece;
  const LabelledScene& scene = data_.scenes[index];
  if (features_of(scene) == nullptr) return;
  std::vector<int64_t> features;
  std::vector<int32_t> labels;
  features_of(scene)->read_features(piece, features);
  scene.read_truth(piece, labels);
  imagery::Pixels fed;
  if (data_.task->has_classes) {
    scene.image->read(piece, fed);
    preprocess(data_.inputs, fed.values, fed.valid);
  }
  auto latest = tallies_.end();
  for (int64_t at = 0; at < piece.area(); ++at) {
    if (features[at] == BurntLabels::kNoFeature || labels[at] == imagery::kNoClass) continue;
    if (latest == tallies_.end() || latest->first != features[at]) latest = tallies_.try_emplace(features[at]).first;
    Tally& tally = latest->second;
    const int64_t pixel = opinions.window.index_of(piece.row + at / piece.columns, piece.column + at % piece.columns);
    if (tally.sums.empty()) {
      tally = {index, labels[at], opinions.targets.empty() ? 0 : opinions.targets[pixel]};
      tally.sums.resize(opinions.channels);
      ++class_features_[tally.label];
    }
    if (opinions.truth[pixel] == imagery::kNoClass) continue;
    ++tally.pixels;
    std::ranges::transform(tally.sums, opinions.at(pixel), tally.sums.begin(), std::plus());
    if (data_.task->has_classes) tally.look.add(fed, at);
  }
}

void FeatureJudge::ask_look_alikes() {
  std::vector<std::vector<double>> traits;
  std::vector<int32_t> labels;
  for (const auto& [number, tally] : tallies_) {
    if (!can_vote(tally.label)) continue;
    traits.push_back(tally.look.traits());
    labels.push_back(tally.label);
  }
  if (std::ranges::adjacent_find(labels, std::not_equal_to()) == labels.end()) return;
  std::vector<std::vector<double>> votes = vote_by_look(traits, labels, data_.classes.size());
  for (auto vote = votes.begin(); auto& [number, tally] : tallies_) {
    if (can_vote(tally.label)) tally.votes = std::move(*vote++);
  }
}

// Look-alikes know nothing of the background or of rare classes, so what the models give to those stays.
std::vector<double> FeatureJudge::opinion_of(const Tally& tally) const {
  std::vector<double> opinion;
  double to_share = 0;
  for (size_t label = 0; label < data_.classes.size(); ++label) {
    opinion.push_back(tally.mean(label));
    if (can_vote(label)) to_share += opinion.back();
  }
  for (size_t label = 0; label < tally.votes.size(); ++label) {
    if (can_vote(label)) opinion[label] = (opinion[label] + to_share * tally.votes[label]) / 2;
  }
  return opinion;
}

std::string FeatureJudge::reason_for(const Tally& tally, size_t suggested) const {
  const auto own = static_cast<size_t>(tally.label);
  const std::string reason = fmt::format(
      "Models that did not see it give '{}' {:.0f}%, and its own class '{}' {:.0f}%.", data_.classes[suggested].name,
      100 * tally.mean(suggested), data_.classes[own].name, 100 * tally.mean(own));
  return tally.votes.empty() || !can_vote(suggested)
             ? reason
             : fmt::format("{} The features that look most like it give {:.0f}% and {:.0f}%.", reason,
                           100 * tally.votes[suggested], 100 * tally.votes[own]);
}

// As in confident learning (Northcutt and others 2021), an opinion counts against what is usual for the class.
FeatureJudge::Disputes FeatureJudge::dispute_classes() const {
  const size_t classes = data_.classes.size();
  std::vector<std::vector<double>> class_sums(classes, std::vector<double>(classes));
  std::vector<double> counts(classes);
  for (const auto& [number, tally] : tallies_) {
    counts[tally.label] += 1;
    std::vector<double>& sums = class_sums[tally.label];
    std::ranges::transform(sums, opinion_of(tally), sums.begin(), std::plus());
  }
  Disputes disputes;
  for (const auto& [number, tally] : tallies_) {
    const auto own = static_cast<size_t>(tally.label);
    const std::vector<double> opinion = opinion_of(tally);
    const auto best = static_cast<size_t>(std::ranges::max_element(opinion) - opinion.begin());
    const auto usual = [&](size_t channel) {
      return (class_sums[own][channel] - opinion[channel]) / std::max(counts[own] - 1, 1.0);
    };
    const bool is_usual = opinion[own] > usual(own) / 2 && opinion[best] < usual(best) + kNotableExcess;
    if (best == own || (counts[own] > 1 && is_usual)) continue;
    disputes[number] = {.score = (opinion[best] - opinion[own]) * (1 - usual(best)),
                        .labelled = static_cast<double>(own),
                        .suggested = static_cast<double>(best),
                        .reason = reason_for(tally, best)};
  }
  return disputes;
}

FeatureJudge::Disputes FeatureJudge::dispute_values() const {
  std::vector<double> residuals;
  for (const auto& [number, tally] : tallies_) residuals.push_back(tally.mean(0) - tally.target);
  const double usual = usual_error(std::move(residuals), *data_.task->units());
  Disputes disputes;
  for (const auto& [number, tally] : tallies_) {
    const double errors = std::abs(tally.mean(0) - tally.target) / usual;
    if (errors < kSuspectErrors) continue;
    disputes[number] = {.score = score_of_errors(errors),
                        .labelled = tally.target,
                        .suggested = tally.mean(0),
                        .reason = reason_of_errors(errors, tally.mean(0) > tally.target)};
  }
  return disputes;
}

// Each file is read once more, for its own ids and outlines.
void FeatureJudge::fetch_features(Disputes& disputes) const {
  std::map<int64_t, std::pair<const imagery::FeatureSet*, std::set<int64_t>>> files;  // by their first numbers
  for (const auto& [number, suspect] : disputes) {
    const std::vector<BurntLabels::Source>& sources = features_of(data_.scenes[tallies_.at(number).scene])->sources();
    for (const BurntLabels::Source& source : sources) {
      const int64_t place = number - source.first_feature;
      if (place < 0 || place >= source.burner.features().count) continue;
      files[source.first_feature].first = &source.burner.features();
      files[source.first_feature].second.insert(place);
    }
  }
  for (const auto& [first, wanted] : files) {
    for (auto& [place, feature] : read_as_drawn(*wanted.first, wanted.second)) {
      const Tally& tally = tallies_.at(first + place);
      const imagery::Scene& image = *data_.scenes[tally.scene].image;
      Suspect& suspect = disputes.at(first + place);
      suspect.file = wanted.first->path;
      suspect.id = feature.id;
      suspect.image = image.path();
      suspect.pixels = tally.pixels;
      suspect.geometry =
          imagery::ImageGeometry(grid_of(image.info())).feature(*wanted.first, std::move(feature.shapes));
    }
  }
}

void FeatureJudge::conclude(Suspects& suspects) {
  suspects.features = std::ssize(tallies_);
  std::erase_if(tallies_, [&](const auto& entry) { return entry.second.pixels == 0 || is_alone(entry.second.label); });
  suspects.judged_features = std::ssize(tallies_);
  if (tallies_.empty()) return;
  if (data_.task->has_classes) ask_look_alikes();
  Disputes disputes = data_.task->has_classes ? dispute_classes() : dispute_values();
  fetch_features(disputes);
  for (auto& entry : disputes) suspects.list.push_back(std::move(entry.second));
}

}  // namespace delta::ml
