#include "ml/options/place_options.h"

namespace delta::ml {

const config::Option<int64_t> option::kPlaces(config::integer(1, 1000),
                                              {.key = "review.places",
                                               .help = "How many places to label a review asks for; 20 when unset.",
                                               .flag = "--places"});
const config::Option<int64_t> option::kPlaceSize(
    config::integer(4, 1024),
    {.key = "review.place_size",
     .help = "The side of such a place in pixels. When unset it is 64, or less in small images.",
     .flag = "--place-size"});
const config::Option<std::string> option::kPlaceArea(
    config::path(),
    {.key = "review.aoi", .help = "A vector file of polygons, inside which those places must lie.", .flag = "--aoi"});

void declare_places(config::Schema& schema) {
  schema.add("", {&option::kPlaces, &option::kPlaceSize, &option::kPlaceArea});
  declare_image_files(schema, kUnlabelledData.images);
}

}  // namespace delta::ml
