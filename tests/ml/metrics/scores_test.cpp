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
                      R"({"value":9,"name":"ice","pixels":0,"iou":null,"precision":null,"recall":null,"f1":null,)"}));

  const testing::CapturedLog log;
  warn_of_missed_classes(confusion, kClasses, {}, "test");
  const size_t logged = log.text().size();
  EXPECT_TRUE(mentions(log.text(), {"collapsed", "all 10,000 test pixels 'land'"}));
  confusion.add(1, 1);
  warn_of_missed_classes(confusion, kClasses, {}, "test");
  EXPECT_EQ(log.text().size(), logged);
}

TEST(Scores, AWarningSpeaksOnlyOfTheScoredPixelsAndOnlyIfTheyAreEnough) {
  ConfusionMatrix confusion(3);
  confusion.add(0, 0, 50);
  confusion.add(1, 1, 50);
  confusion.add(2, 0, 3);
  const Evidence evidence{.usual_shares = {0.4, 0.4, 0.2}};
  const testing::CapturedLog log;
  warn_of_missed_classes(confusion, kClasses, evidence, "validation");
  EXPECT_EQ(log.text(), "");
  confusion.add(2, 0, 17);
  warn_of_missed_classes(confusion, kClasses, evidence, "validation");
  EXPECT_TRUE(mentions(log.text(), {"finds none of the 20 validation pixels that are labelled 'ice'"}));
}

TEST(Scores, HaveNoMeanWhereAClassOfTrainingIsScarce) {
  const auto judged = [](int64_t water, const Evidence& evidence) {
    ConfusionMatrix confusion(3);
    confusion.add(0, 0, 133'622 - water);
    confusion.add(1, 1, water);
    return judge_scores(confusion, evidence);
  };
  // Training had no ice, so none is expected.
  const Evidence floods{.usual_shares = {0.59, 0.41, 0}};
  for (const int64_t water : {0, 3, 86, 999}) {
    EXPECT_EQ(judged(water, floods).scarce, std::vector{1}) << water;
    EXPECT_FALSE(judged(water, floods).mean_iou);
  }
  EXPECT_EQ(judged(1000, floods).mean_iou, 1);
  EXPECT_FALSE(judged(1000, {.usual_shares = floods.usual_shares, .is_held_out = true}).mean_iou);
  EXPECT_FALSE(judged(86, {.usual_shares = {kAssumedShare, kAssumedShare, 0}}).mean_iou);
  EXPECT_EQ(judged(86, {.usual_shares = {0.999, 0.001, 0}}).mean_iou, 1);
}

}  // namespace
}  // namespace delta::ml
