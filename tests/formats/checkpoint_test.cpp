#include "formats/checkpoint.h"

#include <ATen/ops/arange.h>
#include <rapidcheck.h>

#include "tests/support/files.h"

namespace ballast::test {
namespace {

using namespace std::string_literals;

std::string refusal(const std::filesystem::path& path, const CheckpointPart& part = {}) {
  return message_of<InputError>([&] { read_checkpoint(path, part); });
}

std::string golden_bytes(const std::string& name) { return read_text(golden_path("files/" + name)); }

/// A legacy file of the pickled `object`, with one storage, "0", of the floats 1 and 2.
std::string legacy_file(const std::string& object) {
  return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N."s + object +
         ".]U\1"
         "0a." +
         "\2\0\0\0\0\0\0\0\0\0\x80\x3f\0\0\0\x40"s;
}

/// The pickle of a vector within that storage, as Python 2 and the oldest PyTorch write it.
std::string pickled_vector(char offset, char size, char stride) {
  return "ctorch._utils\n_rebuild_tensor\n((U\7storagectorch\nFloatStorage\nU\1"
         "0U\6cuda:0K\2NtQK"s +
         offset + 'K' + size + "\x85K" + stride + "\x85tR";
}

void expect_golden_state(const StateDict& state) {
  const auto plain = at::arange(24, at::kFloat).div(4).view({2, 3, 4});
  const StateDict expected = {{"plain", plain},
                              {"transposed", plain[1].t()},
                              {"half", plain.to(at::kHalf)},
                              {"bfloat", plain.to(at::kBFloat16)},
                              {"double", plain.to(at::kDouble)},
                              {"parameter", plain},
                              {"count", at::arange(8)[7]}};
  ASSERT_EQ(state.size(), expected.size());
  for (const auto& [name, tensor] : expected) {
    EXPECT_EQ(state.at(name).scalar_type(), tensor.scalar_type()) << name;
    EXPECT_TRUE(state.at(name).equal(tensor)) << name;
  }
}

TEST(Checkpoint, ReadsEveryContainer) {
  for (const std::string name : {"state_zip.pt", "state_legacy.pt", "state.safetensors"}) {
    SCOPED_TRACE(name);
    expect_golden_state(read_checkpoint(golden_path("files/" + name)));
  }
  expect_golden_state(read_checkpoint(golden_path("files/training_run.pt"), {.key = "ema"}));
  EXPECT_GT(read_checkpoint(source_path("experiments/fashion/denoiser.pt")).size(), 100);
}

TEST(Checkpoint, FindsTheOnlyStateDictAtEveryProtocolAndRunsNothing) {
  const auto base = at::arange(12, at::kFloat);
  for (const std::string name : {"zip2", "zip3", "zip4", "zip5", "legacy2", "legacy4", "deflated"}) {
    SCOPED_TRACE(name);
    const auto path = data_path(name + ".pt");
    const auto state = read_checkpoint(path, {.prefix = "module."});
    ASSERT_EQ(state.size(), 4);
    EXPECT_TRUE(state.at("a.weight").equal(base.view({3, 4})));
    EXPECT_TRUE(state.at("a.bias").equal(base.slice(0, 2, 12, 3)));
    EXPECT_TRUE(state.at("tagged").equal(base.slice(0, 0, 2)));
    EXPECT_EQ(state.at("empty").numel(), 0);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(state.at("a.weight").data_ptr()) % sizeof(float), 0);
    EXPECT_TRUE(
        read_checkpoint(path, {.key = "net.state"}).at("other.expanded").equal(base[5].expand({2, 2})));
    EXPECT_EQ(read_checkpoint(path, {.key = "net"}).size(), 5);
  }
  EXPECT_FALSE(std::filesystem::exists("made_by_a_pickle"));
}

TEST(Checkpoint, ReadsPython2OrderedDictsAndLists) {
  const TemporaryFolder folder;
  const auto dict = "ccollections\nOrderedDict\n]](U\1w" + pickled_vector(0, 2, 1) + "ea\x85R";
  const auto expected = at::arange(1, 3, at::kFloat);
  EXPECT_TRUE(read_checkpoint(put(folder / "a", legacy_file(dict))).at("w").equal(expected));
  const auto list = put(folder / "b", legacy_file("](" + dict + "N" + dict + "e"));
  EXPECT_TRUE(read_checkpoint(list, {.key = "2"}).at("w").equal(expected));
}

TEST(Checkpoint, ListsWhatTheFileHolds) {
  const auto run = golden_path("files/training_run.pt");
  EXPECT_THAT(refusal(run), blames(run, "give one as the key: ema, model"));
  EXPECT_THAT(refusal(run, {.key = "emma"}), blames(run, "'emma'; it has them at: ema, model"));
  const auto nested = data_path("zip2.pt");
  EXPECT_THAT(refusal(nested, {.prefix = "model."}), blames(nested, "start with: module., other."));
}

TEST(Checkpoint, TensorsOutliveTheFileAndNeverChangeIt) {
  const TemporaryFolder folder;
  const auto path = put(folder / "a.pt", golden_bytes("state_zip.pt"));
  read_checkpoint(path).at("plain").zero_();
  const auto state = read_checkpoint(path);
  std::filesystem::remove(path);
  expect_golden_state(state);
}

TEST(Checkpoint, NamesWhatAWrongFileIs) {
  const TemporaryFolder folder;
  const std::map<std::filesystem::path, std::string> causes = {
      {folder / "missing", "No such file"},
      {folder.path(), "a folder"},
      {put(folder / "empty", ""), "is empty"},
      {put(folder / "lfs", "version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"},
      {put(folder / "page", "\n<!DOCTYPE html><html>"), "HTML"},
      {put(folder / "text", "404: Not Found"), "starts with \"404: Not Found\""},
      {data_path("script.pt"), "TorchScript"},
      {data_path("module.pt"), "pickled Linear object"},
      {data_path("statistics.npz"), "without data.pkl"},
      {data_path("rare_tensors.pt"), "tensor sparse: not a dense tensor"}};
  for (const auto& [path, cause] : causes) EXPECT_THAT(refusal(path), blames(path, cause));
  const auto wide = read_checkpoint(data_path("rare_tensors.pt"), {.prefix = "wi"}).at("de");
  EXPECT_TRUE(wide.to(at::kLong).equal(at::arange(12)));
}

TEST(Checkpoint, RefusesViewsOutsideTheirStorage) {
  const TemporaryFolder folder;
  for (const auto& tensor : {pickled_vector(1, 2, 1), pickled_vector(0, 3, 1), pickled_vector(0, 2, 2)}) {
    const auto path = put(folder / "a", legacy_file("}U\1w" + tensor + "s"));
    EXPECT_THAT(refusal(path), blames(path, "tensor w: damaged: it reaches outside its storage of 2"));
  }
}

TEST(Checkpoint, RefusesEndlessNesting) {
  const TemporaryFolder folder;
  const auto path = put(folder / "a", legacy_file(pickled_vector(0, 2, 1) + std::string(100000, '\x85')));
  EXPECT_THAT(refusal(path), blames(path, "nested more than 64 deep"));
}

TEST(Checkpoint, RefusesEveryCutOffFile) {
  const TemporaryFolder folder;
  for (const std::string name : {"state_zip.pt", "state_legacy.pt", "state.safetensors"}) {
    const auto bytes = golden_bytes(name);
    for (auto size = std::ssize(bytes) - 1; size > 16; size -= 13) {
      const auto path = put(folder / name, bytes.substr(0, size));
      EXPECT_THAT(refusal(path), blames(path, "damaged")) << size;
    }
  }
}

TEST(Checkpoint, AChangedByteInAZipIsRefusedOrHarmless) {
  const TemporaryFolder folder;
  const auto intact = golden_bytes("state_zip.pt");
  EXPECT_TRUE(rc::check([&] {
    auto bytes = intact;
    const auto position = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, bytes.size()));
    bytes[position] = static_cast<char>(bytes[position] ^ *rc::gen::inRange(1, 256));
    const auto path = put(folder / "a.pt", bytes);
    if (refusal(path).empty()) expect_golden_state(read_checkpoint(path));
  }));

  auto bytes = intact;
  bytes[bytes.find("\0\0\x80\x3e\0\0\0\x3f"s)] = 1;  // The values 0.25 and 0.5.
  EXPECT_THAT(refusal(put(folder / "a.pt", bytes)), blames(folder / "a.pt", "fails its CRC check"));
}

}  // namespace
}  // namespace ballast::test
