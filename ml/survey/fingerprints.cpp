#include "ml/survey/fingerprints.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include "base/wording.h"

namespace delta::ml {
namespace {

using Scenes = std::vector<SceneFingerprint>;

constexpr size_t kMostNames = 5;
constexpr const char* kSampled = "sampled-";

// The names of those in `scenes` whose content `others` lack.
std::multiset<std::string> names_beyond(const Scenes& scenes, const Scenes& others) {
  std::multiset<std::string> contents;
  for (const SceneFingerprint& scene : others) contents.insert(scene.content);
  std::multiset<std::string> names;
  for (const SceneFingerprint& scene : scenes) {
    if (!contents.extract(scene.content)) names.insert(scene.name);
  }
  return names;
}

void describe_set(const std::string& purpose, const Scenes& before, const Scenes& now,
                  std::vector<std::string>& lines) {
  if (combined(before) == combined(now)) return;
  std::multiset<std::string> removed = names_beyond(before, now);
  std::vector<std::string> added;
  std::vector<std::string> changed;
  for (const std::string& name : names_beyond(now, before)) (removed.extract(name) ? changed : added).push_back(name);
  if (added.empty() && changed.empty() && removed.empty())
    lines.push_back(purpose + " data: the scenes' order changed");
  const auto say = [&](std::vector<std::string> names, const char* what) {
    if (names.empty()) return;
    const std::string count = count_of(std::ssize(names), "scene");
    if (names.size() > kMostNames) {
      names.resize(kMostNames);
      names.emplace_back("...");
    }
    lines.push_back(fmt::format("{} data: {} {} ({})", purpose, count, what, join(names)));
  };
  say(changed, "with other pixels or labels");
  say(added, "added");
  say({removed.begin(), removed.end()}, "removed");
}

}  // namespace

std::vector<SceneFingerprint> fingerprints_of(const Dataset& dataset) {
  Scenes scenes;
  for (const LabelledScene& scene : dataset.scenes) {
    // The count tells apart the shares of a scene that is split for validation.
    const std::array counts = {scene.size.rows, scene.size.columns, scene.coverage.count()};
    const std::string content = Fingerprint(scene.content).add(counts).text();
    scenes.push_back(
        {printable(scene.image->path().filename().string()), scene.is_sampled ? kSampled + content : content});
  }
  return scenes;
}

bool cover_all_ground(const DataFingerprints& data) {
  const auto is_sampled = [](const SceneFingerprint& scene) { return scene.content.starts_with(kSampled); };
  return std::ranges::none_of(data, [&](const auto& set) { return std::ranges::any_of(set.second, is_sampled); });
}

std::string combined(const Scenes& scenes) {
  Fingerprint all;
  for (const SceneFingerprint& scene : scenes) all.add(scene.content);
  return all.text();
}

std::vector<std::string> describe_changes(const DataFingerprints& before, const DataFingerprints& now) {
  std::vector<std::string> lines;
  for (const char* purpose : {"training", "validation", "test"}) {
    const auto scenes_in = [&](const DataFingerprints& data) {
      return data.contains(purpose) ? data.at(purpose) : Scenes();
    };
    describe_set(purpose, scenes_in(before), scenes_in(now), lines);
  }
  return lines;
}

std::string fingerprints_as_text(const DataFingerprints& data) {
  std::string text;
  for (const auto& [purpose, scenes] : data) {
    for (const SceneFingerprint& scene : scenes) {
      text += fmt::format("{} {} {}\n", purpose, scene.content, scene.name.substr(0, scene.name.find('\n')));
    }
  }
  return text;
}

DataFingerprints read_fingerprints(const std::string& text) {
  DataFingerprints data;
  std::istringstream lines(text);
  std::string purpose;
  for (SceneFingerprint scene; std::getline((lines >> purpose >> scene.content).ignore(), scene.name);) {
    data[purpose].push_back(scene);
  }
  return data;
}

}  // namespace delta::ml
