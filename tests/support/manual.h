// The examples in the README and in docs/.
#pragma once

#include <algorithm>

#include "tests/support/checks.h"

namespace delta::testing {

struct Example {
  std::filesystem::path page;
  int line = 0;
  std::string text;

  std::string place() const { return page.filename().string() + ":" + std::to_string(line); }
};

inline std::vector<std::filesystem::path> pages_of_manual() {
  const std::filesystem::path root = DELTA_SOURCE_FOLDER;
  std::vector<std::filesystem::path> pages = {root / "README.md"};
  for (const auto& entry : std::filesystem::directory_iterator(root / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  std::ranges::sort(pages);
  return pages;
}

// The fenced blocks of one language.
inline std::vector<Example> examples_in_manual(const std::string& language) {
  std::vector<Example> examples;
  for (const std::filesystem::path& page : pages_of_manual()) {
    std::ifstream lines(page);
    bool is_inside = false;
    std::string line;
    for (int number = 1; std::getline(lines, line); ++number) {
      if (line.starts_with("```")) {
        is_inside = line == "```" + language;
        if (is_inside) examples.push_back({page, number});
      } else if (is_inside) {
        examples.back().text += line + "\n";
      }
    }
  }
  return examples;
}

// Whether the page's part from `start` on is `generated`. With DELTA_UPDATE_DOCS set, it is made so.
inline ::testing::AssertionResult is_up_to_date(const std::string& name, const std::string& start,
                                                const std::string& generated) {
  const std::filesystem::path page = std::filesystem::path(DELTA_SOURCE_FOLDER) / "docs" / name;
  const std::string text = contents_of(page);
  const std::string wanted = text.substr(0, text.find(start)) + generated;
  if (std::getenv("DELTA_UPDATE_DOCS") != nullptr) std::ofstream(page) << wanted;
  if (contents_of(page) == wanted) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << name << " is stale; run this test with DELTA_UPDATE_DOCS=1 to rewrite it";
}

}  // namespace delta::testing
