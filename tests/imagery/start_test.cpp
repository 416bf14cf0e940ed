#include <gdal.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {
namespace {

[[noreturn]] void fork_during_head_start() {
  const std::future<void> head_start = give_gdal_a_head_start();
  if (fork() == 0) _exit(GDALGetDriverByName("GTiff") != nullptr ? 0 : 1);
  int status = 1;
  wait(&status);
  _exit(status == 0 ? 0 : 1);
}

TEST(GdalDeathTest, AForkWaitsForItsHeadStart) {
  // This style runs it in a new process, in which GDAL has not started.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(fork_during_head_start(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace delta::imagery
