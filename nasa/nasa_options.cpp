#include "nasa/nasa_options.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using config::Value;

// Keys without an effect have no default, which keeps them out of a run's saved config unless the user set them.
constexpr const char* kNoEffect = "NASA DELTA's; no effect.";

std::vector<std::string> read_extensions(const Value& value) {
  // NASA DELTA writes {} into the configs that it saves.
  return value == Value::map() ? std::vector<std::string>() : config::one_or_more(config::text()).read(value);
}

const Option<bool> kVerbose(config::boolean(), {.key = "general.verbose", .help = "As `--verbose`."});
const Option<std::vector<std::string>> kExtensions(
    {{"a list of Python modules"}, read_extensions},
    {.key = "general.extensions", .help = "NASA DELTA's. `delta.extensions` is built in; no other can be loaded."});

const Option<int64_t> kReadingThreads(config::integer(1), {.key = "io.threads", .help = kNoEffect});
const Option<std::string> kCacheFolder(config::text(), {.key = "io.cache.dir", .help = kNoEffect});
const Option<int64_t> kCacheLimit(config::integer(0), {.key = "io.cache.limit", .help = kNoEffect});

void warn_of_extensions(const Config& config) {
  std::vector<std::string> modules = config.find(kExtensions).value_or(std::vector<std::string>());
  std::erase(modules, "delta.extensions");
  if (modules.empty()) return;
  log::warning(fmt::format("general.extensions names {}, but Python modules cannot be loaded", join(modules)),
               "the layers, losses and image types of delta.extensions are built in; any others will be unknown");
}

}  // namespace

namespace option {

const Option<bool> kProbabilityImage(
    config::boolean(), {.key = "classify.prob_image",
                        .default_value = true,
                        .help = "Whether NASA DELTA's outputs hold probabilities (`--prob`) or colours (`--noprob`)."});
const Option<int64_t> kOverlap(
    config::integer(0, 65'536),
    {.key = "classify.overlap",
     .help = "Pixels that neighbouring tiles or chunks share, where a map is blended. 0 lets delta choose.",
     .flag = "--overlap"});
const Option<std::vector<std::string>> kRegions(config::one_or_more(config::text()),
                                                {.key = "classify.regions",
                                                 .help = "Names in the .wkt.csv files that get scores of their own."});
const Option<Value> kClassifyMetrics(config::any("a list of metrics"),
                                     {.key = "classify.metrics",
                                      .help = "More figures for the results file, written as `train.metrics`."});
const Option<std::string> kRegionFolder(config::path(),
                                        {.key = "classify.wkt_dir",
                                         .help = "Holds the .wkt.csv files that are not beside their images."});

}  // namespace option

void declare_nasa_keys(config::Schema& schema) {
  using namespace option;
  schema.add("", {&kProbabilityImage, &kOverlap, &kRegions, &kClassifyMetrics, &kRegionFolder});
  schema.add("", {&kVerbose, &kExtensions, &kReadingThreads, &kCacheFolder, &kCacheLimit});
}

void heed_nasa_keys(const Config& config) {
  if (config.find(kVerbose).value_or(false) && log::enabled(log::Level::normal) && !log::enabled(log::Level::verbose)) {
    log::set_level(log::Level::verbose);
  }
  warn_of_extensions(config);
  if (config.is_set_by_user(kReadingThreads)) {
    log::note("io.threads has no effect: as many threads read as compute [general.threads]");
  }
  if (config.is_set_by_user(kCacheFolder) || config.is_set_by_user(kCacheLimit)) {
    log::note("io.cache.dir and io.cache.limit have no effect: archives are read in place, and never unpacked");
  }
}

}  // namespace delta::ml
