#include <ATen/ops/cat.h>
#include <gmock/gmock.h>

#include "formats/arrays.h"
#include "formats/image_source.h"
#include "formats/png.h"
#include "tests/support/support.h"

namespace ballast::test {
namespace {

TEST(ArrayImages, EveryGoldenFileHoldsTheSameImagesAndSurvivesWriting) {
  const auto expected = open_images(source_path("experiments/fashion/reference.npz"))->read(0, 8).at(0);
  for (const std::string name :
       {"deflated.npz", "float01.npz", "fortran.npz", "nchw_named.npz", "no_channel.npy", "stored.npz"}) {
    const auto images = open_images(golden_path("files/images_" + name));
    EXPECT_TRUE(images->read(0, 8).at(0).equal(expected)) << name;
    const TemporaryFolder folder;
    write_npz(folder / "a.npz", *images, {{"x", expected}});
    EXPECT_TRUE(read_npz(folder / "a.npz", {"arr_0"}).at("arr_0").equal(expected));
    write_png(folder / "a.png", expected[1]);
    EXPECT_TRUE(open_images(folder.path())->read(0, 1).at(0)[0].equal(expected[1]));
  }
}

}  // namespace
}  // namespace ballast::test
