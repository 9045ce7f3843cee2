// What training reads and writes: IDX files, the classes of files, random crops and checkpoints.
#include <ATen/ops/randint.h>
#include <rapidcheck.h>
#include <zlib.h>

#include "formats/checkpoint_writer.h"
#include "formats/crop.h"
#include "formats/file_classes.h"
#include "formats/idx.h"
#include "tests/support/files.h"

namespace ballast::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

/// Of uint8 or int32 values from 0 to 255.
std::string idx_bytes(const at::Tensor& array) {
  const auto big_endian = [](int64_t value, int64_t width) {
    std::string bytes;
    while (width-- > 0) bytes += static_cast<char>(value >> (8 * width));
    return bytes;
  };
  std::string bytes =
      big_endian(array.scalar_type() == at::kByte ? 0x08 : 0x0C, 3) + big_endian(array.dim(), 1);
  for (const int64_t size : array.sizes()) bytes += big_endian(size, 4);
  for (const auto& value : array.flatten().unbind())
    bytes += big_endian(value.item<int64_t>(), array.element_size());
  return bytes;
}

fs::path put_gzipped(const fs::path& path, const std::string& bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
  return path;
}

TEST(Idx, GivesItsImagesAndTheLabelsBesideThem) {
  EXPECT_TRUE(rc::check([] {
    const TemporaryFolder folder;
    const int64_t count = between(1, 4), one = between(0, count - 1);
    const auto images = at::randint(256, {count, between(1, 5), between(4, 7)}, at::kByte);
    const auto labels = at::randint(256, {count}, between(0, 1) == 0 ? at::kByte : at::kInt);
    const auto save = [&](const std::string& kind, const at::Tensor& array) {
      const auto name =
          fmt::format("train-{}{}idx{}-ubyte", kind, between(0, 1) == 0 ? '-' : '.', array.dim());
      return between(0, 1) == 0 ? put(folder / name, idx_bytes(array))
                                : put_gzipped(folder / (name + ".gz"), idx_bytes(array));
    };
    const auto path = save("images", images);
    RC_ASSERT(find_idx_images(folder.path(), "train") == path);
    RC_ASSERT(!find_idx_images(folder.path(), "t10k"));
    RC_ASSERT(!open_images(path)->labels().defined());
    save("labels", labels);
    const auto source = open_images(path);
    RC_ASSERT(source->labels().equal(labels.to(at::kLong)));
    RC_ASSERT(source->read(one, 1).at(0).squeeze(3)[0].equal(images[one]));
    RC_ASSERT(source->read(0, count).at(0).squeeze(3).equal(images));
  }));
}

TEST(Idx, DamageIsRefusedByName) {
  const TemporaryFolder folder;
  const std::string good = idx_bytes(at::randint(256, {3, 8, 8}, at::kByte));
  const std::string packed = read_text(put_gzipped(folder / "good.gz", good));
  std::string flipped = packed;
  flipped[packed.size() - 6] ^= 1;
  const auto refusal = [](const fs::path& path) {
    return message_of<InputError>([&] { open_images(path); });
  };
  for (const auto& [bytes, cause] :
       {std::pair{good.substr(0, 100), "cut off"},
        {good.substr(0, 9), "cut off"},
        {packed.substr(0, packed.size() - 4), "cut-off gzip"},
        {flipped, "damaged gzip"},
        {read_text(put_gzipped(folder / "text.gz", "some text")), "not an IDX array"},
        {idx_bytes(at::randint(9, {5}, at::kByte)), "uint8 [5]"}}) {
    EXPECT_THAT(refusal(put(folder / "file", bytes)), blames(folder / "file", cause));
  }
  const auto labels = put(folder / "a-labels-idx1-ubyte", idx_bytes(at::randint(9, {2}, at::kByte)));
  EXPECT_THAT(refusal(put(folder / "a-images-idx3-ubyte", good)), blames(labels, "not 3 labels"));
}

TEST(FileClasses, ComeFromSubfoldersOrPrefixes) {
  const auto classes = [](const std::vector<std::string>& files, ClassRule rule = ClassRule::kAuto) {
    return classes_of_files(files, rule);
  };
  EXPECT_THAT(classes({"cat/x_1.png", "cow/old/2.png"}), ElementsAre("cat", "cow"));
  EXPECT_THAT(classes({"set/cat/1.png", "set/cats/1.png"}), ElementsAre("cat", "cats"));
  EXPECT_THAT(classes({"my_set/n01_1_a.png", "my_set/n02_1.png"}), ElementsAre("n01", "n02"));
  EXPECT_THAT(classes({"part1/dog_1.png", "part2/cat_1.png"}, ClassRule::kPrefixes),
              ElementsAre("dog", "cat"));
  EXPECT_THAT(message_of<InputError>([&] { classes({"cat/1.png", "stray_1.png"}); }),
              HasSubstr("stray_1.png has no class"));
  EXPECT_THAT(message_of<InputError>([&] { classes({"a_1.png", "2.png"}); }),
              HasSubstr("2.png has no class"));
}

TEST(ResizedCrop, IsAWindowOfTheResizedImage) {
  EXPECT_TRUE(rc::check([] {
    const int64_t length = between(4, 60), side = between(4, 20), size = between(1, side);
    const std::array offsets{between(0, side - size), between(0, side - size)};
    const auto image = at::randint(256, {length, length, 3}, at::kByte);
    const auto crop = resized_crop(image, side, size, [&](int axis, int64_t surplus) {
      RC_ASSERT(surplus == side - size);
      return offsets.at(axis);
    });
    RC_ASSERT(crop.equal(center_crop(image, side).narrow(0, offsets[0], size).narrow(1, offsets[1], size)));
  }));
}

TEST(CheckpointWriter, AnyStateDictReadsBack) {
  const TemporaryFolder folder;
  EXPECT_TRUE(rc::check([&] {
    StateDict state;
    for (int64_t left = between(1, 5); left > 0; --left) {
      std::vector<int64_t> shape(between(0, 3));
      for (auto& size : shape) size = between(0, 4);
      const auto type =
          *rc::gen::element(at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kLong, at::kByte);
      const auto tensor = at::randint(100, shape, type);
      state[fmt::format("layer.{}.größe", left)] = shape.size() > 1 ? tensor.transpose(0, 1) : tensor;
    }
    write_checkpoint(folder / "state.pt", state);
    const StateDict read = read_checkpoint(folder / "state.pt");
    RC_ASSERT(read.size() == state.size());
    for (const auto& [name, tensor] : state) {
      RC_ASSERT(read.at(name).scalar_type() == tensor.scalar_type());
      RC_ASSERT(read.at(name).equal(tensor));
    }
  }));
}

TEST(CheckpointWriter, AFullDiskKeepsTheOldFile) {
  const TemporaryFolder folder;
  const auto path = put(folder / "state.pt", "old");
  const FullDisk full(1000);
  EXPECT_THROW(write_checkpoint(path, {{"weight", pattern("weight", {100'000})}}), std::system_error);
  EXPECT_EQ(read_text(path), "old");
  EXPECT_EQ(count_entries(folder.path()), 1);
}

}  // namespace
}  // namespace ballast::test
