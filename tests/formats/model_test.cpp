
#include <cstring>

#include "config/json.h"
#include "config/yaml.h"
#include "formats/native/safetensors.h"
#include "nasa/load_model.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using testing::contents_of;
using testing::fails_with;

class ModelFile : public ::testing::Test {
 protected:
  void SetUp() override {
    model.network =
        read_layers(config::parse_yaml("[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 2, kernel_size: 1}]"));
    model.inputs = {
        .file_bands = 4,
        .bands = {{3, "n\xC3\xAFr \"8\"", 0.1 + 0.2, 1.0 / 3, -5, 1e30, 0.05, 0.7}},
        .validity = {{imagery::NodataValue::Source::given, -9999}, imagery::NodataRule::any, imagery::Alpha::data},
        .pixel_size = 10,
        .steps = {{imagery::PreprocessingStep::Kind::scale, {120}}, {imagery::PreprocessingStep::Kind::sqrt, {}}},
        .standardised = false,
        .fill = Fill::nodata,
        .raw_values = true};
    model.classes = {{-1, "12", 0x0000ff, 0x102030, 0.5}, {255, "water", 0, std::nullopt, 2}};
    model.tile_size = {16, 24};
    model.weights = {{"conv2d/kernel", {{1, 1, 1, 2}, {1.5F, -2}}}, {"conv2d/bias", {{2}, {0.25F, 0}}}};
    save_model(model, folder / kModelFileName);
    bytes = contents_of(folder / kModelFileName);
  }

  ::testing::AssertionResult refused(const std::string& changed, std::initializer_list<std::string> parts) const {
    return fails_with([&] { load_model(folder.write("changed.delta", changed)); }, parts);
  }

  static std::string with_header(const std::string& header) {
    const uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header;
  }

  testing::ScratchFolder folder;
  Model model;
  std::string bytes;
};

TEST_F(ModelFile, ComesBackAsItWasSaved) {
  const Model loaded = load_model(folder.path());
  EXPECT_EQ(loaded.inputs, model.inputs);
  EXPECT_EQ(loaded.classes, model.classes);
  EXPECT_EQ(loaded.tile_size, model.tile_size);
  EXPECT_EQ(loaded.weights, model.weights);
  save_model(loaded, folder / "again.delta");
  EXPECT_EQ(contents_of(folder / "again.delta"), bytes);
}

TEST_F(ModelFile, FollowsTheSafetensorsLayout) {
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), 8);
  ASSERT_EQ(bytes.size(), 8 + length + 16);
  EXPECT_EQ(config::to_json(config::parse_json(bytes.substr(8, length))["conv2d/kernel"]),
            R"({"dtype":"F32","shape":[1,1,1,2],"data_offsets":[8,16]})");
  EXPECT_EQ(bytes.substr(8 + length + 8, 4), std::string("\0\0\xC0\x3F", 4));
}

TEST_F(ModelFile, IsRefusedWhereverItIsCut) {
  for (size_t size = 1; size < bytes.size(); size += 3)
    ASSERT_TRUE(refused(bytes.substr(0, size), {"truncated"})) << size;
  EXPECT_TRUE(refused("", {"changed.delta", "empty"}));
  EXPECT_TRUE(refused(bytes + "xx", {"2 bytes follow"}));
}

TEST_F(ModelFile, IsRefusedWhicheverByteChanges) {
  for (size_t index = 0; index < bytes.size(); ++index) {
    std::string changed = bytes;
    changed[index] ^= 1;
    ASSERT_TRUE(refused(changed, {"cannot load the model"})) << index;
  }
}

TEST_F(ModelFile, OtherFilesAreNamedForWhatTheyAre) {
  EXPECT_TRUE(refused("dataset: {images: a, labels: b}", {"not a .delta model"}));
  EXPECT_TRUE(refused(encode_safetensors({}, model.weights), {"safetensors file, but not a .delta model"}));
  Metadata newer = SafetensorsReader(folder / kModelFileName).metadata();
  newer["delta.version"] = "3";
  EXPECT_TRUE(refused(encode_safetensors(newer, model.weights), {"version 3", "newer delta"}));
  EXPECT_TRUE(fails_with([&] { load_model(folder / "absent.delta"); }, {"absent.delta' does not exist"}));
}

TEST_F(ModelFile, ClaimedSizesAreNotBelieved) {
  const std::string metadata = R"({"__metadata__":{"delta.version":"1","delta.description":"","delta.crc32":""},)";
  EXPECT_TRUE(refused(
      with_header(metadata + R"("w":{"dtype":"F32","shape":[1000000000000],"data_offsets":[0,4000000000000]}})"),
      {"truncated"}));
  EXPECT_TRUE(
      refused(with_header(metadata + R"("w":{"dtype":"F32","shape":[4611686018427387904],"data_offsets":[0,0]}})"),
              {"damaged"}));
  EXPECT_TRUE(refused(with_header("{\"a\":" + std::string(100'000, '[')), {"damaged"}));
}

TEST_F(ModelFile, WeightsMustBeThoseOfTheNetwork) {
  model.weights["conv2d/kernel"].shape = {1, 1, 2, 1};
  save_model(model, folder / "wrong.delta");
  EXPECT_TRUE(refused(contents_of(folder / "wrong.delta"), {"'conv2d/kernel'", "wrong shape"}));
}

}  // namespace
}  // namespace delta::ml
