#include "ml/options/image_options.h"

#include <fmt/core.h>

#include <set>

#include "base/wording.h"
#include "config/component.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using config::Value;
using imagery::BandChoice;
using imagery::BandIndex;
using imagery::SourceSettings;

BandChoice read_band(const Value& value) {
  if (value.is_text()) return value.text();
  return static_cast<int>(config::integer(1, 65535).read(value));
}

const config::Type<std::vector<BandChoice>> kBandsType =
    config::one_or_more(config::Type<BandChoice>{{"a band's number (from 1) or name"}, read_band});

// A source's name may stand before it, as in may.ndvi.
BandIndex well_known_index(const Value& name) {
  static const std::vector<BandIndex> known = {
      {"ndvi", "nir", "red"},    {"ndwi", "green", "nir"},  {"mndwi", "green", "swir16"}, {"ndsi", "green", "swir16"},
      {"ndmi", "nir", "swir16"}, {"ndbi", "swir16", "nir"}, {"nbr", "nir", "swir22"}};
  const std::string source = name.text().substr(0, name.text().rfind('.') + 1);
  std::vector<std::string> names;
  for (const BandIndex& index : known) {
    names.push_back(index.name);
    if (index.name != lower_case(name.text().substr(source.size()))) continue;
    return {name.text(), source + std::get<std::string>(index.first), source + std::get<std::string>(index.second)};
  }
  throw config::Mismatch{name, "give any other with its two bands, as in {gndvi: [nir, green]}",
                         "one of " + join(names)};
}

std::vector<BandIndex> read_indices(const Value& value) {
  std::vector<BandIndex> indices;
  for (const Value& item : config::one_or_many(value)) {
    if (!item.is_map()) indices.push_back(well_known_index(item));
    for (const config::Member& member : item.members()) {
      const std::vector<BandChoice> bands = kBandsType.part(member.value);
      if (bands.size() != 2)
        throw config::Mismatch{member.value, "an index is (first - second) / (first + second)", "two bands"};
      indices.push_back({member.key, bands[0], bands[1]});
    }
  }
  return indices;
}

std::vector<std::string> read_band_names(const Value& value) {
  std::vector<std::string> names = config::one_or_more(config::text()).read(value);
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (name.empty() || !seen.insert(lower_case(name)).second)
      throw config::Mismatch{value, "give each band a name of its own"};
  }
  return names;
}

double read_pixel_size(const Value& value) {
  if (value.text() == "model") return imagery::kModelsPixelSize;
  return value.text() == "file" ? imagery::kOwnPixelSize : config::number(config::kPositive).read(value);
}

const Option<std::vector<BandChoice>> kBands(kBandsType,
                                             {.key = "bands", .help = "The bands to use, in order. All when unset."});
const Option<std::vector<BandChoice>> kBandsExclude(kBandsType,
                                                    {.key = "bands_exclude", .help = "Bands to leave out."});
const Option<std::vector<BandIndex>> kIndices({{"names such as ndvi, or a map from a name to two bands"}, read_indices},
                                              {.key = "indices",
                                               .help = "Normalised differences, which follow the bands."});
const Option<imagery::NodataRule> kNodataRule(
    config::named<imagery::NodataRule>({{"all", imagery::NodataRule::all}, {"any", imagery::NodataRule::any}}),
    {.key = "nodata_rule",
     .default_value = "all",
     .help = "With `any`, one band at nodata always makes a pixel invalid, even 0 in a shadow."});
const Option<imagery::Alpha> kAlpha(config::named<imagery::Alpha>({{"auto", imagery::Alpha::automatic},
                                                                   {"mask", imagery::Alpha::mask},
                                                                   {"data", imagery::Alpha::data}}),
                                    {.key = "alpha",
                                     .default_value = "auto",
                                     .help = "What a band tagged as alpha is."});

const Option<std::vector<std::string>> kBandNames({{"a list of names"}, read_band_names},
                                                  {.key = "band_names",
                                                   .help = "Names for the files' bands, in their order."});
const Option<std::vector<std::string>> kSubdatasets(
    config::one_or_more(config::text()),
    {.key = "subdatasets", .help = "The variables of a NetCDF or HDF file to stack, or `all`."});
const Option<double> kScale(config::number(config::kPositive),
                            {.key = "scale",
                             .help = "A value is (raw + `offset`) times this. In place of the file's."});
const Option<double> kOffset(config::number(),
                             {.key = "offset", .help = "Added to raw values. In place of the file's."});
const Option<std::string> kUnits(config::text(),
                                 {.key = "units", .help = "What the values are, in place of a product's own word."});
const Option<bool> kQualityMask(config::boolean(), {.key = "quality_mask",
                                                    .help = "Leaves out the clouds and shadows that a product marks."});
const Option<bool> kExpandPalette(
    config::boolean(),
    {.key = "expand_palette",
     .help = "Whether an image with a colour table is read as its colours, and not its indices. It is when unset."});
const Option<imagery::Resampling> kResampling(
    config::named<imagery::Resampling>({{"nearest", imagery::Resampling::nearest},
                                        {"bilinear", imagery::Resampling::bilinear},
                                        {"cubic", imagery::Resampling::cubic},
                                        {"average", imagery::Resampling::average}}),
    {.key = "resampling", .help = "How values are brought onto another grid; `bilinear` when unset."});
const Option<std::string> kGrid(
    config::text(),
    {.key = "grid",
     .help = "The source or band file whose pixels the scene has. The first source's finest when unset."});
const Option<bool> kStack(config::boolean(),
                          {.key = "stack",
                           .help = "Whether files on the same ground are one scene's bands. By their names when unset, "
                                   "and masks and previews are then left out."});

const Option<bool> kFills(config::named<bool>({{"invalid", false}, {"fill", true}}),
                          {.key = "missing", .default_value = "invalid"});
const Option<BandChoice> kMaskBand(
    {{"a band's number (from 1) or name, or none"}, read_band},
    {.key = "mask.band", .help = "The band of each image that marks its clouds. `none` does without the model's."});
const Option<std::vector<int64_t>> kMaskValues(config::one_or_more(config::integer()),
                                               {.key = "mask.values",
                                                .help = "The values of `mask.band` that make a pixel invalid."});
const Option<std::vector<int64_t>> kMaskBits(config::one_or_more(config::integer(0, 23)),
                                             {.key = "mask.bits",
                                              .help = "The bits of `mask.band`, from 0, that make a pixel invalid."});
const Option<bool> kMaskPartial(config::boolean(), {.key = "mask.partial", .default_value = false});

const config::OptionList kReadingOptions = {&kBandNames, &kSubdatasets, &kScale,      &kOffset,
                                            &kUnits,     &kQualityMask, &kResampling, &kExpandPalette,
                                            &kMaskBand,  &kMaskValues,  &kMaskBits};

const config::Schema& source_schema() {
  static const config::Schema schema = [] {
    config::Schema all{&kBands, &kBandsExclude, &option::kImageNodata, &kNodataRule, &kAlpha, &kFills};
    declare_files(all, "");
    all.add("", kReadingOptions);
    declare_files(all, "mask");
    all.add("", {&kMaskPartial});
    return all;
  }();
  return schema;
}

Value as_map(const Value& source) { return source.is_map() ? source : Value::map({{"files", source}}); }

Config source_fields(const config::Member& source) {
  Config fields(source_schema(), fmt::format("the source '{}'", source.key));
  fields.apply(as_map(source.value));
  return fields;
}

// It reads each source, so that a slip shows as soon as the config is loaded.
Value check_sources(const Value& value) {
  if (value.members().empty()) throw config::Mismatch{value, "name each, as in {may: may/*.tif, dem: dem.tif}"};
  for (const config::Member& source : value.members()) {
    if (source.key.find('.') != std::string::npos)
      throw config::Mismatch{source.key, "a dot parts a source from its band", "a name without a dot"};
    source_fields(source);
  }
  return value;
}

const Option<Value> kSources(
    {{.words = "a map from a name to its files and options",
      .shape = config::shape("{type: object}"),
      .holds_paths = true},
     check_sources},
    {.key = "sources",
     .help =
         "In place of `files`: sets of files that are stacked into one scene, such as dates and an elevation model.",
     .choice = "where"});

imagery::Reading reading_of(const Section& section) {
  imagery::Reading reading{.band_names = section.get(kBandNames),
                           .subdatasets = section.get(kSubdatasets),
                           .scale = section.find(kScale),
                           .offset = section.find(kOffset),
                           .units = section.get(kUnits),
                           .quality_mask = section.find(kQualityMask),
                           .resampling = section.find(kResampling),
                           .expand_palette = section.find(kExpandPalette)};
  const imagery::MaskBand mask{section.find(kMaskBand), section.get(kMaskValues), section.get(kMaskBits)};
  if (mask != imagery::MaskBand()) reading.mask = mask.band == BandChoice("none") ? imagery::MaskBand() : mask;
  return reading;
}

SourceSettings read_source(const config::Member& source, const Section& fields, const imagery::ImageSettings& whole) {
  SourceSettings settings{.name = source.key,
                          .selection = selection_of(fields),
                          .reading = reading_of(fields),
                          .bands = fields.get(kBands),
                          .bands_exclude = fields.get(kBandsExclude),
                          .alpha = fields.sets(kAlpha) ? fields.get(kAlpha) : whole.validity.alpha};
  const auto fault = [&](const char* what, const char* hint) {
    return source.value.location().error(fmt::format("the source '{}' {}", source.key, what), hint);
  };
  if (settings.selection.empty()) throw fault("names no files", "give it 'files'");
  if (!fields.sets(option::kType)) settings.selection.type = whole.selection.type;
  if (fields.sets(option::kImageNodata)) settings.nodata_value = fields.get(option::kImageNodata);
  if (fields.sets(kFills)) settings.fills = fields.get(kFills);
  if (fields.sets(kNodataRule)) settings.nodata_rule = fields.get(kNodataRule);
  if (!settings.reading.resampling) settings.reading.resampling = whole.reading.resampling;
  if (!settings.reading.expand_palette) settings.reading.expand_palette = whole.reading.expand_palette;
  const imagery::FileSelection files = selection_of({fields.config, "mask"});
  const imagery::MaskBand mask = settings.reading.mask.value_or(imagery::MaskBand());
  if (files.empty() && !mask.band && mask != imagery::MaskBand())
    throw fault("has a mask without files",
                "give it this ground's mask.files, or its own mask.band, or write 'mask: ~'");
  const Value* written = source.value.is_map() ? source.value.find("mask") : nullptr;
  settings.declines_mask = written != nullptr && written->is_null();
  if (files.empty() ||
      (mask.band && files.files == settings.selection.files && files.file_list == settings.selection.file_list &&
       files.extension == settings.selection.extension)) {
    if (settings.declines_mask) settings.reading.mask.emplace();
    return settings;
  }
  // A model may know the band, values and bits.
  settings.mask = {files, mask.values, mask.bits, mask.band, fields.get(kMaskPartial)};
  settings.reading.mask.reset();
  return settings;
}

// A set has the training's sources, in their order. One that it does not name, such as an elevation model, is shared.
std::vector<SourceSettings> sources_of(const Value& own, const Value& inherited, const imagery::ImageSettings& whole) {
  std::vector<std::string> names;
  for (const config::Member& source : inherited.members()) names.push_back(source.key);
  for (const config::Member& source : own.members()) {
    if (inherited.is_null() || inherited.find(source.key) != nullptr) continue;
    throw source.value.location().error(fmt::format("the training images have no source '{}'", source.key),
                                        suggest_name(source.key, names));
  }
  std::vector<SourceSettings> sources;
  for (const config::Member& source : (inherited.is_null() ? own : inherited).members()) {
    Config fields = source_fields(source);
    const Value* changes = &own != &inherited && !inherited.is_null() ? own.find(source.key) : nullptr;
    if (changes != nullptr) {
      const Value* mask = changes->is_map() ? changes->find("mask") : nullptr;
      // The band was one of the mask's files, and must not pass for one of the image's.
      if (mask == nullptr && read_source(source, {fields}, whole).mask)
        fields.apply(kMaskBand.key, Value::unquoted("~"));
      for (const char* key : {"mask.files", "mask.directory", "mask.file_list"})
        fields.apply(key, Value::unquoted("~"));
      fields.apply(as_map(*changes));
    }
    sources.push_back(read_source({source.key, changes != nullptr ? *changes : source.value}, {fields}, whole));
  }
  return sources;
}

}  // namespace

const Option<imagery::NodataValue> option::kImageNodata(nodata_type(),
                                                        {.key = "nodata_value",
                                                         .default_value = "file",
                                                         .help = "The raw value of pixels without imagery."});

const Option<bool> option::kMosaic(
    config::boolean(),
    {.key = "mosaic",
     .help = "Whether neighbouring files are one scene, with one map. Those of a source are when unset."});

const Option<Value> option::kPixelSize(
    {{"metres, model or file"},
     [](const Value& value) {
       read_pixel_size(value);
       return value;
     }},
    {.key = "pixel_size",
     .help = "Resamples the images to this size on the ground, or to the model's; `file` never does."});

void declare_image_files(config::Schema& schema, const char* section) {
  declare_files(schema, section);
  schema.add(section, {&kSources, &kGrid, &option::kMosaic, &kStack, &option::kPixelSize});
  schema.add(section, kReadingOptions);
}

void declare_image_inputs(config::Schema& schema, const char* section) {
  schema.add(section, {&kBands, &kBandsExclude, &kIndices, &option::kImageNodata, &kNodataRule, &kAlpha});
}

imagery::ImageSettings read_image_options(const Section& section) {
  const Section training = section.of_parent();
  imagery::ImageSettings settings{
      .selection = selection_of(section),
      .bands = training.get(kBands),
      .validity = {training.get(option::kImageNodata), training.get(kNodataRule), training.get(kAlpha)},
      .bands_exclude = training.get(kBandsExclude),
      .indices = training.get(kIndices),
      .reading = reading_of(section),
      .grid = section.get(kGrid),
      .mosaic = section.find(option::kMosaic),
      .stack = section.find(kStack)};
  if (const std::optional<Value> size = section.find(option::kPixelSize))
    settings.reading.pixel_size = read_pixel_size(*size);
  const Config& config = section.config;
  const Value& sources = config.value(kSources, section.name);
  if (sources.is_null()) return settings;
  for (const config::AnyOption* option : config::OptionList{&kSubdatasets, &kScale, &kOffset, &kUnits, &kQualityMask,
                                                            &kMaskBand, &kMaskValues, &kMaskBits}) {
    if (!section.sets(*option)) continue;
    throw config.error(*option, fmt::format("{}.{} cannot hold for all of the sources", section.name, option->key),
                       "give it to those that need it", section.name);
  }
  settings.sources = sources_of(sources, config.value(kSources, section.parent), settings);
  for (const SourceSettings& source : settings.sources) {
    settings.selection.files.insert(settings.selection.files.end(), source.selection.files.begin(),
                                    source.selection.files.end());
    if (!source.selection.file_list.empty()) settings.selection.file_list = source.selection.file_list;
  }
  return settings;
}

}  // namespace delta::ml
