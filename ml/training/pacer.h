// Keeps fitting a run's length to a time limit, from how long its steps and its other work take.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/error.h"
#include "ml/optimizers/schedule.h"

namespace delta::ml {

// With fewer steps, a network has hardly left its first weights.
inline constexpr int64_t kFewestPacedSteps = 16;

class LimitTooShort : public Error {
 public:
  LimitTooShort(double limit, const std::string& cause, double enough);

  // A limit that would do, in seconds.
  double enough() const { return enough_; }

 private:
  double enough_;
};

// Tries some of the work that ends a run, and gives the seconds that all of it would take now.
using Rehearsal = std::function<double()>;

struct PacedRun {
  double limit = 0;
  std::function<double()> elapsed;  // seconds of the limit that are gone
  int64_t first_step = 0;           // the steps of earlier starts
  std::optional<int64_t> most_steps;
  // The warm-up for a run of so many steps. Null if the warm-up is fixed.
  std::function<int64_t(int64_t)> warmup_for;

  int64_t validate_every = 0;  // steps; 0 without validation
  int validations_at_end = 1;
  Rehearsal validation;           // null without validation
  std::vector<Rehearsal> ending;  // all else that follows the last step
};

// The time of a step at the machine's present speed.
class StepTime {
 public:
  // Steps of over `memory` seconds ago count for little.
  void add(double seconds, double memory);
  double seconds() const { return seconds_ / steps_; }
  int64_t count() const { return count_; }

 private:
  int64_t count_ = 0;
  double seconds_ = 0;
  double steps_ = 1;
};

class Pacer {
 public:
  explicit Pacer(PacedRun run);

  // What a run follows until its steps have been timed.
  Pace first_pace(const Schedule& schedule) const;

  // The loop's events, in their order. All time between them that is not validation counts as the steps'.
  void begin();
  void end_step();
  void end_validation();

  // Call this after each step but the last, and after its validation. Gives the pace to go on with, if that is another
  // than the last of `pacing`. Throws LimitTooShort.
  std::optional<Pace> revise(int64_t step, const Schedule& schedule, const Pacing& pacing);

  // Whether the length allows for the run's ending yet.
  bool has_rehearsed() const { return has_rehearsed_; }

 private:
  // Work other than steps. It is kept in steps that take as long, so that it follows the machine's speed.
  struct Chore {
    Rehearsal rehearse;
    int times_at_end = 1;
    double steps = 0;
    double step_seconds = 0;  // when it was timed
    double timed_at = 0;
    double rehearsal_steps = 0;
    int rehearsals = 0;
  };

  void record(Chore& chore, double seconds);
  void rehearse(Chore& chore);
  void rehearse_all();
  void rehearse_stale();
  double ending_seconds() const;
  // From `step` to the end of a run of `total` steps.
  double seconds_until(int64_t total, int64_t step) const;
  double target() const;
  int64_t fitting_steps(int64_t step) const;
  int64_t fewest_steps() const;
  void check_enough_time(int64_t step);
  bool is_off_course(int64_t step, int64_t total) const;
  Pace fitting_pace(int64_t step, const Schedule& schedule, const Pacing& pacing) const;

  PacedRun run_;
  std::vector<Chore> chores_;  // the first is the validation, if there is one
  StepTime step_time_;
  double now_ = 0;  // at the last event
  double began_at_ = 0;
  double first_step_ended_at_ = 0;
  double revised_at_ = 0;
  bool has_rehearsed_ = false;
};

}  // namespace delta::ml
