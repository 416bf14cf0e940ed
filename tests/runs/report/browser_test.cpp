// What a real browser makes of a report.
#include <fmt/core.h>
#include <unistd.h>

#include "imagery/pictures/picture.h"
#include "runs/report/report.h"
#include "tests/runs/report/example_run.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using testing::mentions;
using testing::occurrences;

// Tries to leave an attribute in either kind of quotes, then to end the elements whose content is not parsed.
std::string hostile(const std::string& place) {
  return "' stray=yes \" stray=yes ><x-stray>" + place +
         "&amp;</title></style></svg><script>document.write(6*7+'!')</script>";
}

class Browser : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::system("command -v chromium >/dev/null") != 0) GTEST_SKIP() << "there is no chromium on the PATH";
  }

  // The document once it has loaded. In that, a '<' of text is "&lt;", and an attribute's value has double quotes.
  std::string document_of(const std::string& page) const {
    folder.write("page.html", page);
    const std::string command = fmt::format(
        "cd '{}' && HOME=$PWD timeout 120 chromium --headless --disable-gpu --disable-quic --no-first-run "
        "--disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile {} "
        "--dump-dom \"file://$PWD/page.html\" >document 2>messages",
        folder.path().string(), geteuid() == 0 ? "--no-sandbox" : "");
    EXPECT_EQ(std::system(command.c_str()), 0) << testing::contents_of(folder / "messages");
    return testing::contents_of(folder / "document");
  }

  testing::ScratchFolder folder;
};

TEST_F(Browser, ShowsNamesFromTheUsersDataAsText) {
  StoredRun run = testing::example_run();
  RunRecord& record = run.record;
  run.folder = "<x-stray>folder&amp;";
  record.status = RunStatus::failed;
  record.error = hostile("error");
  record.network = hostile("network");
  record.classes[0].name = hostile("class");
  record.classes[1].name = "\xe2\x80\xae\xf0" + hostile("broken");  // right to left, then half a letter
  record.starts[0].changes = {hostile("change")};
  record.validation->figures["val_" + hostile("figure")] = 1;
  run.metrics.columns.push_back(hostile("metric"));
  run.metrics.rows[0].figures[hostile("metric")] = 1;
  run.config["train"]["loss"] = hostile("setting");
  run.config[hostile("key")] = 1;
  const std::string png = imagery::encode_png({{4, 4}, 0});
  const SamplePictures pictures{
      {{hostile("file"), {0, 0, 4, 4}, png, png, png, png}}, 1, "validation", hostile("band")};

  const std::string document = document_of(render_report(run, pictures));
  for (const std::string place : {"folder", "error", "network", "class", "broken", "change", "figure", "metric",
                                  "setting", "key", "file", "band"})
    EXPECT_GT(occurrences(document, "&lt;x-stray&gt;" + place + "&amp;amp;"), 0) << place;
  // Older versions of Chromium leave a '<' in an attribute as it is, so elements are known by their end tags.
  EXPECT_EQ(occurrences(document, "</x-stray>"), 0);
  EXPECT_EQ(occurrences(document, "stray=\"yes\""), 0);
  EXPECT_EQ(occurrences(document, "<img "), 4);
}

TEST_F(Browser, RunsNoScriptEvenIfOneGotIn) {
  std::string page = render_report(testing::example_run());
  page.insert(page.find("<footer>"), "<p title='" + hostile("raw"));
  const std::string document = document_of(page);
  EXPECT_TRUE(mentions(document, {"</x-stray>", "<script>"}));
  EXPECT_EQ(occurrences(document, "42!"), 0);
}

}  // namespace
}  // namespace delta::ml
