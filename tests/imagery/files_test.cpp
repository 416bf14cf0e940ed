#include "imagery/search/files.h"

#include "imagery/search/pairing.h"
#include "tests/support/checks.h"

namespace delta::imagery {
namespace {

using testing::fails_with;
using Names = std::vector<std::string>;

class Files : public ::testing::Test {
 protected:
  void touch(const Names& names) {
    for (const std::string& name : names) folder.write(name, "");
  }

  FoundFiles find(const std::string& name, const std::string& extension = "") {
    return find_files({.files = {folder / name}, .extension = extension});
  }

  static Names relative(const FoundFiles& found) {
    Names names;
    for (const FoundFile& file : found.files) names.push_back(file.relative.string());
    return names;
  }

  static Names pair(const FoundFiles& images, const FoundFiles& labels, PairBy pair_by = PairBy::automatic,
                    Unpaired unpaired = Unpaired::error) {
    Names names;
    for (const FilePair& pair : pair_files(images, labels, pair_by, unpaired)) {
      names.push_back(pair.image.path.filename().string() + " " + pair.labels.filename().string());
    }
    return names;
  }

  testing::ScratchFolder folder;
  testing::CapturedLog log;
};

TEST_F(Files, AFolderIsSearchedToAnyDepthWithoutSidecarsOrHiddenFiles) {
  touch(
      {"d/b.TIF", "d/b.TIF.aux.xml", "d/b.TIF.ovr", "d/.DS_Store", "d/._b.TIF", "d/.git/c.tif", "d/São José/a 1.jp2"});
  std::filesystem::create_directory_symlink(folder / "d", folder / "d/loop");
  EXPECT_EQ(relative(find("d")), (Names{"São José/a 1.jp2", "b.TIF"}));
  EXPECT_EQ(relative(find("d/", ".tif")), Names{"b.TIF"});
  EXPECT_EQ(relative(find("d/b*")), Names{"b.TIF"});
}

TEST_F(Files, AListMayHaveAByteOrderMarkCarriageReturnsAndBlankLines) {
  touch({"b.tif", "sub/a [1].tif"});
  const FoundFiles found = find_files({.file_list = folder.write("list",
                                                                 "\xEF\xBB\xBF"
                                                                 "b.tif\r\n\r\n sub/a [1].tif\r\n")});
  EXPECT_EQ(relative(found), (Names{"b.tif", "sub/a [1].tif"}));
  EXPECT_TRUE(found.listed);
  EXPECT_TRUE(
      fails_with([&] { find_files({.file_list = folder.write("bad", "b.tif\n\nc.tif\n")}); }, {"bad:3", "c.tif"}));
}

TEST_F(Files, WhatGivesNoFileIsAnError) {
  touch({"images/notes.txt"});
  EXPECT_TRUE(fails_with([&] { find("imgaes"); }, {"does not exist", "did you mean 'images'"}));
  EXPECT_TRUE(fails_with([&] { find("images"); }, {"holds no raster files"}));
  EXPECT_TRUE(fails_with([&] { find("images/*.tif"); }, {"no raster file matches"}));
}

TEST_F(Files, OnlyDisksAndBucketsAreAccepted) {
  for (const char* path : {"http://127.0.0.1/a.tif", "/vsis3/bucket/a.tif", "configs/s3:/bucket/a.tif"}) {
    EXPECT_TRUE(fails_with([&] { check_disk_or_bucket(path); }, {"neither a local file nor in a bucket"}));
  }
}

TEST_F(Files, NamesPairByRelativePathWhateverTheExtension) {
  touch({"i/x/a.tiff", "i/y/a.jpg", "l/x/a.png", "l/y/a.tif"});
  EXPECT_EQ(pair(find("i"), find("l")), (Names{"a.tiff a.png", "a.jpg a.tif"}));
}

TEST_F(Files, NamesPairByThePartThatTellsThemApart) {
  touch({"i/S2_tile_2.tif", "i/S2_tile_17.tif", "i/S2_tile_171.tif", "l/mask_002.png", "l/mask_017.png",
         "l/mask_171.png"});
  EXPECT_EQ(pair(find("i"), find("l")),
            (Names{"S2_tile_17.tif mask_017.png", "S2_tile_171.tif mask_171.png", "S2_tile_2.tif mask_002.png"}));
}

TEST_F(Files, ImagesAndLabelsMayShareAFolder) {
  touch({"d/a.tif", "d/a_mask.tif", "d/b.tif", "d/b_mask.tif"});
  EXPECT_EQ(pair(find("d"), find("d", "_mask.tif")), (Names{"a.tif a_mask.tif", "b.tif b_mask.tif"}));
  EXPECT_TRUE(fails_with([&] { pair(find("d"), find("d")); }, {"labels.extension"}));
}

TEST_F(Files, AnImageWithoutLabelsIsAnErrorUnlessSkipped) {
  touch({"i/tile_11.tif", "i/tile_12.tif", "i/tile_2.tif", "l/mask_11.tif", "l/mask_12.tif"});
  EXPECT_TRUE(fails_with([&] { pair(find("i"), find("l")); }, {"tile_2.tif", "unpaired: skip"}));
  EXPECT_EQ(pair(find("i"), find("l"), PairBy::automatic, Unpaired::skip),
            (Names{"tile_11.tif mask_11.tif", "tile_12.tif mask_12.tif"}));
}

TEST_F(Files, FoldersNeverPairByPositionUnasked) {
  touch({"i/a.tif", "i/b.tif", "l/c.tif", "l/d.tif"});
  EXPECT_TRUE(fails_with([&] { pair(find("i"), find("l")); }, {"pair_by: position"}));
  EXPECT_EQ(pair(find("i"), find("l"), PairBy::position), (Names{"a.tif c.tif", "b.tif d.tif"}));
}

TEST_F(Files, TwoListsPairByPositionUnlessTheirNamesSayOtherwise) {
  const auto list = [&](const Names& names) {
    touch(names);
    FileSelection selection;
    for (const std::string& name : names) selection.files.push_back(folder / name);
    return find_files(selection);
  };
  const FoundFiles images = list({"i/a1.tif", "i/a10.tif", "i/a2.tif"});
  EXPECT_EQ(pair(images, list({"z.tif", "x.tif", "y.tif"})), (Names{"a1.tif z.tif", "a10.tif x.tif", "a2.tif y.tif"}));
  EXPECT_TRUE(fails_with([&] { pair(images, list({"z.tif"})); }, {"3 images", "1 label file"}));
  const FoundFiles sorted = list({"l/a10_mask.tif", "l/a1_mask.tif", "l/a2_mask.tif"});
  const Names by_name{"a1.tif a1_mask.tif", "a10.tif a10_mask.tif", "a2.tif a2_mask.tif"};
  EXPECT_EQ(pair(images, sorted), by_name);
  EXPECT_TRUE(testing::mentions(log.text(), {"not in the same order", "[labels.pair_by]"}));
  EXPECT_EQ(pair(images, sorted, PairBy::position)[0], "a1.tif a10_mask.tif");
  EXPECT_EQ(pair(list({"west/a1.tif", "north/a10.tif", "east/a2.tif"}), sorted), by_name);
  EXPECT_EQ(pair(list({"S2_20240105_UVP.tif", "S2_20240311_TUM.tif"}), list({"mask_TUM.tif", "mask_UVP.tif"})),
            (Names{"S2_20240105_UVP.tif mask_UVP.tif", "S2_20240311_TUM.tif mask_TUM.tif"}));
  EXPECT_TRUE(fails_with(
      [&] {
        pair(images, list({"a10_mask.tif", "a2_mask.tif", "a3_mask.tif"}));
      },
      {"a10.tif' with", "a2_mask.tif' by position", "labels.pair_by"}));
}

TEST_F(Files, TwoCandidateLabelsAreAnError) {
  touch({"i/a.tif", "l/a.png", "l/a.tif"});
  EXPECT_TRUE(fails_with([&] { pair(find("i"), find("l")); }, {"a.png", "labels.extension"}));
}

}  // namespace
}  // namespace delta::imagery
