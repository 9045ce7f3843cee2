#include <ATen/ops/arange.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/randint.h>
#include <c10/core/InferenceMode.h>
#include <rapidcheck.h>

#include "formats/arrays.h"
#include "formats/crop.h"
#include "formats/npy_array.h"
#include "formats/png.h"
#include "tests/support/files.h"

namespace ballast::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

/// Gives each image as a run of its own.
class TensorImages final : public ImageSource {
 public:
  explicit TensorImages(at::Tensor images) : images_(std::move(images)) {}
  [[nodiscard]] int64_t size() const override { return images_.size(0); }
  std::vector<at::Tensor> read(int64_t first, int64_t count) override {
    return images_.narrow(0, first, count).split(1);
  }

 private:
  at::Tensor images_;
};

std::vector<at::Tensor> read_each(ImageSource& source) {
  std::vector<at::Tensor> images;
  for (const auto& run : source.read(0, source.size())) {
    for (const auto& image : run.unbind()) images.push_back(image);
  }
  return images;
}

std::string image_refusal(const fs::path& path) {
  return message_of<InputError>([&] { read_each(*open_images(path)); });
}

at::Tensor noise(at::IntArrayRef shape) { return at::randint(256, shape, at::kByte); }
at::Tensor npz_array(const fs::path& path, const std::string& name) {
  return read_npz(path, {name}).at(name);
}

std::string npy_bytes(const at::Tensor& array) {
  return format_npy_header(array.scalar_type(), array.sizes().vec()) +
         std::string(static_cast<const char*>(array.const_data_ptr()), array.nbytes());
}

std::map<std::string, std::string> unzip(const fs::path& path) {
  const ZipArchive archive(path);
  std::map<std::string, std::string> files;
  for (const auto& [name, member] : archive.members()) files[name] = archive.open(member)->all();
  return files;
}

TEST(ArrayImages, EveryGoldenFileHoldsTheSameImagesInAnyOrderOfReading) {
  const auto reference = open_images(source_path("experiments/fashion/reference.npz"));
  const auto expected = reference->read(0, 8).at(0);
  ASSERT_EQ(expected.sizes(), at::IntArrayRef({8, 28, 28, 1}));
  for (const std::string name :
       {"deflated.npz", "float01.npz", "fortran.npz", "nchw_named.npz", "no_channel.npy", "stored.npz"}) {
    const auto images = open_images(golden_path("files/images_" + name));
    ASSERT_EQ(images->size(), 8) << name;
    EXPECT_TRUE(images->read(5, 3).at(0).equal(expected.narrow(0, 5, 3))) << name;
    EXPECT_TRUE(rc::check(name, [&] {
      const auto first = between(0, 7), count = between(1, 8 - first);
      RC_ASSERT(images->read(first, count).at(0).equal(expected.narrow(0, first, count)));
    }));
    EXPECT_THROW(images->read(7, 2), c10::Error);
    ASSERT_EQ(images->labels().defined(), name == "stored.npz");
    if (images->labels().defined()) {
      EXPECT_TRUE(images->labels().equal(reference->labels().narrow(0, 0, 8)));
    }
  }
}

TEST(ArrayImages, EveryTypeLayoutAndVersionGivesTheSameBytes) {
  const TemporaryFolder folder;
  const auto expected = at::linspace(0, 255, 120, at::kDouble).round().to(at::kByte).view({2, 4, 5, 3});
  const auto variants = unzip(data_path("variants.npz"));
  ASSERT_EQ(variants.size(), 10);
  for (const auto& [name, bytes] : variants) {
    EXPECT_TRUE(open_images(put(folder / name, bytes))->read(0, 2).at(0).equal(expected)) << name;
  }
  EXPECT_THAT(open_images(folder / "signed.npy")->notes(),
              ElementsAre("read float64 [2, 4, 5, 3] as pixels in [-1, 1]"));
  EXPECT_TRUE(read_npy(folder / "fortran_nchw.npy").equal(expected.permute({0, 3, 1, 2})));

  const auto labelled = open_images(data_path("labelled.npz"));
  EXPECT_TRUE(labelled->read(0, 2).at(0).equal(expected));
  EXPECT_TRUE(labelled->labels().equal(at::arange(7, 10, 2)));
}

TEST(ArrayImages, StatisticsAloneAreAnEmptySource) {
  const auto path = data_path("statistics.npz");
  EXPECT_EQ(open_images(path)->size(), 0);
  const auto arrays = read_npz(path, {"mu", "mu_s"});
  ASSERT_EQ(arrays.size(), 1);
  EXPECT_TRUE(arrays.at("mu").equal(at::arange(2, at::kDouble)));
  EXPECT_TRUE(read_npz(path.parent_path(), {"mu"}).empty());
  EXPECT_TRUE(read_npz(golden_path("files/images_no_channel.npy"), {"mu"}).empty());
}

TEST(ArrayImages, RefusesWhatHasNoSingleMeaning) {
  const TemporaryFolder folder;
  const auto ramp = [](double low, double high) { return at::linspace(low, high, 32).view({2, 4, 4}); };
  const std::map<std::string, std::string> causes = {
      {npy_bytes(ramp(0, 1.1)), "from 0 to 1.1, which is not clearly"},
      {npy_bytes(ramp(-0.05, 1)), "not clearly"},
      {npy_bytes(ramp(-2, 2)), "not clearly"},
      {npy_bytes(ramp(0, 1).reciprocal()), "to inf"},
      {npy_bytes(ramp(-1, 1).sqrt()), "NaN"},
      {npy_bytes(ramp(0, 1000).to(at::kInt)), "must lie in [0, 255]"},
      {npy_bytes(noise({8, 8, 3})), "it holds uint8 [8, 8, 3]"},
      {npy_bytes(noise({0, 8, 8, 3})), "0 images"},
      {npy_bytes(noise({1, 40000, 2, 1})), "the limits are 32768 a side"},
      {npy_bytes(noise({2, 8, 8, 3})).substr(0, 300), "cut off"},
      {format_npy_header(at::kByte, {1 << 30, 1 << 30, 1 << 30}), "over the limit"},
      {read_text(data_path("variants.npz")), "several arrays could be the images"},
      {read_text(data_path("pictures.npz")), "It holds 0 (uint8 [9, 11, 3]), 1 "},
      {read_text(data_path("labelled.npz")).substr(0, 900), "cut-off or damaged zip"},
      {"<html>", "HTML"}};
  for (const auto& [bytes, cause] : causes)
    EXPECT_THAT(image_refusal(put(folder / "a", bytes)), blames(folder / "a", cause));
  EXPECT_THAT(image_refusal(folder / "missing"), blames(folder / "missing", "No such file"));
}

TEST(ArrayImages, NoticesAChangedPixel) {
  const TemporaryFolder folder;
  auto bytes = read_text(golden_path("files/images_stored.npz"));
  ++bytes[3000];
  EXPECT_THAT(image_refusal(put(folder / "a.npz", bytes)),
              blames(folder / "a.npz", "arr_0: damaged: CRC error"));
}

TEST(Writing, NpzAndPngAreLossless) {
  const TemporaryFolder folder;
  EXPECT_TRUE(rc::check([&] {
    const auto images = noise({between(1, 300), between(1, 9), between(1, 9), between(0, 1) * 2 + 1});
    const std::map<std::string, at::Tensor> extra = {{"arr_1", at::arange(images.size(0))},
                                                     {"empty", noise({0, 2})},
                                                     {"scalar", at::arange(3)[2]},
                                                     {"sigma", pattern("sigma", {3, 2}).to(at::kDouble).t()}};
    TensorImages source(images);
    write_npz(folder / "a.npz", source, extra);
    const auto written = open_images(folder / "a.npz");
    RC_ASSERT(written->read(0, written->size()).at(0).equal(images));
    RC_ASSERT(written->labels().equal(extra.at("arr_1")));
    for (const auto& entry : extra) RC_ASSERT(npz_array(folder / "a.npz", entry.first).equal(entry.second));

    write_png(folder / "a.png", images[0].transpose(0, 1));
    RC_ASSERT(read_each(*open_images(folder / "a.png")).at(0).equal(images[0].transpose(0, 1)));
  }));
}

TEST(Writing, AnNpzHasNumpysMembersAndNoTime) {
  const TemporaryFolder folder;
  const auto original = golden_path("files/images_stored.npz");
  const auto images = open_images(original);
  write_npz(folder / "a.npz", *images, {{"arr_1", images->labels()}});
  EXPECT_EQ(unzip(folder / "a.npz"), unzip(original));
  // The first member's method, time and date: stored, at the start of 1980.
  EXPECT_EQ(read_text(folder / "a.npz").substr(8, 6), std::string("\0\0\0\0\x21\0", 6));
}

TEST(Writing, AFailedNpzLeavesNothing) {
  const TemporaryFolder folder;
  const auto path = folder / "a.npz";
  EXPECT_THAT(message_of<InputError>([&] { write_npz(path, *open_images(data_path("pictures.zip"))); }),
              blames(path, "image 0 is [9, 11, 3] and image 3 is [9, 11, 1]"));
  TensorImages images(noise({100, 16, 16, 3}));
  const auto message = message_of<std::system_error>([&] {
    const FullDisk full(10000);
    write_npz(path, images);
  });
  EXPECT_THAT(message, blames(path, "File too large"));
  EXPECT_EQ(count_entries(folder.path()), 0);
}

TEST(ImageFiles, AZipAndItsFolderAreReadAsPillowReadsThem) {
  const TemporaryFolder folder;
  for (const auto& [name, bytes] : unzip(data_path("pictures.zip"))) put(folder / name, bytes);
  for (const auto& path : {data_path("pictures.zip"), folder.path()}) {
    const auto source = open_images(path);
    const auto images = read_each(*source);
    ASSERT_EQ(images.size(), 10);
    for (size_t i = 0; i < images.size(); ++i) {
      EXPECT_TRUE(images[i].equal(npz_array(data_path("pictures.npz"), std::to_string(i)))) << i;
    }
    EXPECT_EQ(source->read(0, 3).size(), 1);
    EXPECT_THAT(source->notes(), ElementsAre("skipped 3 entries: 1 .txt, 2 hidden"));
  }
}

TEST(ImageFiles, LinksAreFollowedButNoFileCountsTwice) {
  const TemporaryFolder folder;
  const auto picture = unzip(data_path("pictures.zip")).at("palette.png");
  for (const std::string name : {"set/a/1.png", "elsewhere/2.png", "neighbour.png"})
    put(folder / name, picture);
  const std::map<std::string, std::string> links = {{"a/loop", ".."},         {"above", ".."},
                                                    {"again.png", "a/1.png"}, {"gone.png", "x"},
                                                    {"self", "self"},         {"more", "../elsewhere"}};
  for (const auto& [name, target] : links) fs::create_symlink(target, folder / "set" / name);
  const auto images = open_images(folder / "set");
  EXPECT_EQ(read_each(*images).size(), 2);
  EXPECT_THAT(images->notes(), ElementsAre("skipped 5 entries: 2 broken link, 3 reached again by a link"));
}

TEST(ImageFiles, ACutOffImageIsNamed) {
  const TemporaryFolder folder;
  const auto pictures = unzip(data_path("pictures.zip"));
  put(folder / "a.png", pictures.at("palette.png"));
  for (const std::string name : {"a/colour.JPEG", "a/progressive.jpeg", "rgba.PNG"}) {
    const auto& bytes = pictures.at(name);
    for (size_t size = 8; size < bytes.size() - 4; size += 7) {
      const auto path = put(folder / "b.jpg", bytes.substr(0, size));
      EXPECT_THAT(image_refusal(folder.path()), blames(path, "cut-off")) << name << " at " << size;
    }
  }
}

TEST(ImageFiles, RefusesEmptyFoldersAndWhatIsOverTheLimits) {
  const TemporaryFolder folder;
  put(folder / "a.webp", "");
  EXPECT_THAT(image_refusal(folder.path()),
              blames(folder.path(), "found 0 PNG or JPEG images, and skipped 1 entry: 1 .webp"));

  auto huge = unzip(data_path("pictures.zip")).at("a/colour.JPEG");
  huge.replace(huge.find("\xFF\xC0") + 5, 4, "\x75\x30\x75\x30");
  EXPECT_THAT(image_refusal(put(folder / "huge.jpg", huge)),
              blames(folder / "huge.jpg", "30000 by 30000 pixels"));

  auto deep = folder.path();
  for (int level = 0; level < 70; ++level) deep /= "d";
  fs::create_directories(deep);
  EXPECT_THAT(image_refusal(folder.path()), blames(folder.path(), "nested more than 64 deep"));
}

TEST(ImageFiles, TheDigestFollowsTheImagesAlone) {
  const TemporaryFolder folder;
  const auto digest = [&](const std::string& set, const std::string& first, const std::string& second) {
    put(folder / set / "1.png", first);
    put(folder / set / "2.png", second);
    put(folder / set / "notes.txt", set);
    return digest_of_images(folder / set);
  };
  EXPECT_EQ(digest("a", "x", "y"), digest("copy", "x", "y"));
  EXPECT_NE(digest("a", "x", "y"), digest("changed", "x", "z"));
  EXPECT_NE(digest("a", "x", "y"), digest("swapped", "y", "x"));
  EXPECT_NE(digest_of_images(folder / "a/1.png"), digest_of_images(folder / "a/2.png"));
}

TEST(Crop, EqualsPillowToTheByte) {
  for (const std::string index : {"0", "1", "2", "3", "4"}) {
    const auto expected = npz_array(data_path("crops.npz"), "crop" + index);
    const auto image = npz_array(data_path("crops.npz"), "image" + index);
    EXPECT_TRUE(center_crop(image, expected.size(0)).equal(expected)) << index;
  }
}

TEST(Crop, KeepsAFlatColourAtAnySize) {
  EXPECT_TRUE(rc::check([] {
    const auto colour = noise({1, 1, 3});
    const auto size = between(1, 40);
    RC_ASSERT(center_crop(colour.expand({between(1, 90), between(1, 90), 3}), size)
                  .equal(colour.expand({size, size, 3})));
  }));
}

TEST(Crop, ASourceOfMixedImagesBecomesOneRgbRun) {
  const c10::InferenceMode inference;
  const auto originals = read_each(*open_images(data_path("pictures.zip")));
  const auto runs = center_cropped(open_images(data_path("pictures.zip")), 4)->read(1, 9);
  ASSERT_EQ(runs.size(), 1);
  for (int i = 0; i < 9; ++i)
    EXPECT_TRUE(runs[0][i].equal(center_crop(originals[i + 1], 4).expand({4, 4, 3}))) << i;
}

}  // namespace
}  // namespace ballast::test
