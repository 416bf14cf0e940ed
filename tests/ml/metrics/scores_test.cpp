#include "config/json.h"
#include "ml/metrics/score_report.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using testing::mentions;

const imagery::ClassTable kClasses{{0, "land"}, {7, "rivière"}, {9, "ice"}};

TEST(Scores, FollowFromThePooledMatrix) {
  ConfusionMatrix confusion(2);
  confusion.add(std::vector<int32_t>{0, 0, 0, 0, 1, -1, 1}, std::vector<int32_t>{0, 0, 0, 1, 1, 0, -1});
  const Scores scores = compute_scores(confusion);
  EXPECT_EQ(scores.pixels, 5);
  EXPECT_EQ(scores.accuracy, 0.8);
  EXPECT_EQ(scores.mean_iou, (0.75 + 0.5) / 2);
  EXPECT_EQ(scores.classes[1].precision, 0.5);
  EXPECT_EQ(scores.classes[1].recall, 1);
  EXPECT_EQ(scores.classes[1].f1, 2.0 / 3);
  EXPECT_EQ(compute_scores(ConfusionMatrix(2)).accuracy, std::nullopt);
}

TEST(Scores, AMissedClassScoresZeroAnAbsentOneNothingAndACollapseIsCalledOut) {
  ConfusionMatrix confusion(3);
  confusion.add(0, 0, 9800);
  confusion.add(1, 0, 200);
  EXPECT_EQ(score_table(confusion, kClasses),
            "class    value  pixels     IoU  precision  recall      F1\n"
            "land         0   9,800  0.9800     0.9800  1.0000  0.9899\n"
            "rivière      7     200  0.0000          -  0.0000  0.0000\n"
            "ice          9       0       -          -       -       -\n"
            "accuracy 0.9800, mean IoU 0.4900, over 10,000 labelled pixels\n");

  std::string json = config::to_json(fields_of(confusion, kClasses));
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  EXPECT_TRUE(
      mentions(json, {R"({"pixels":10000,"accuracy":0.98,"mean_iou":0.49,"confusion":[[9800,0,0],[200,0,0],[0,0,0]])",
                      R"({"value":9,"name":"ice","pixels":0,"iou":null,"precision":null,"recall":null,"f1":null})"}));

  const testing::CapturedLog log;
  warn_if_collapsed(confusion, kClasses);
  const size_t logged = log.text().size();
  EXPECT_TRUE(mentions(log.text(), {"collapsed", "'land'"}));
  confusion.add(1, 1);
  warn_if_collapsed(confusion, kClasses);
  EXPECT_EQ(log.text().size(), logged);
}

}  // namespace
}  // namespace delta::ml
