#include "harness/store/hdf5_file.h"

#include <ATen/ops/empty.h>
#include <highfive/highfive.hpp>

#include <fstream>
#include <mutex>
#include <optional>

#include "formats/atomic_file.h"
#include "formats/error.h"

namespace ballast {
namespace {

namespace h5 = HighFive;

/// Most builds of HDF5 are not thread-safe.
std::mutex library_mutex;

[[maybe_unused]] const bool kLibraryIsSetUp = [] {
  // A file that is left open on a full disk would crash the library's own clean-up at exit.
  H5dont_atexit();
  h5::register_logging_callback([](h5::LogSeverity, const std::string&, const std::string&, int) {});
  return true;
}();

std::vector<std::pair<at::ScalarType, h5::DataType>> element_types() {
  return {{at::kByte, h5::AtomicType<uint8_t>()},
          {at::kLong, h5::AtomicType<int64_t>()},
          {at::kFloat, h5::AtomicType<float>()},
          {at::kDouble, h5::AtomicType<double>()}};
}

h5::FileAccessProps access_properties() {
  h5::FileAccessProps properties;
  // From this format on, HDF5 checksums its own metadata.
  properties.add(h5::FileVersionBounds(H5F_LIBVER_V110, H5F_LIBVER_V110));
  H5Pset_file_locking(properties.getId(), false, true);
  // Buffered data would be written when its dataset closes, where a failure goes unseen and then crashes.
  H5Pset_sieve_buf_size(properties.getId(), 0);
  return properties;
}

h5::Selection select_rows(const h5::DataSet& dataset, int64_t first, int64_t count) {
  std::vector<size_t> extent = dataset.getDimensions(), start(extent.size());
  start.at(0) = first;
  extent.at(0) = count;
  return dataset.select(start, extent);
}

}  // namespace

struct Hdf5File::Open {
  std::filesystem::path path;  ///< The final one.
  bool writing = false;
  std::optional<h5::File> file;

  /// Runs `action` on the file, alone in the library, and names the cause of a failure.
  template <class Action>
  auto use(const Action& action) {
    const std::scoped_lock lock(library_mutex);
    const h5::SilenceHDF5 quiet;
    errno = 0;
    try {
      return action();
    } catch (const h5::Exception& error) {
      const int cause = errno;
      if (writing)
        throw std::system_error(cause != 0 ? cause : EIO, std::generic_category(),
                                "cannot write " + path.string());
      if (cause == ESTALE || !std::filesystem::exists(path)) throw Vanished(path.string() + " has gone");
      // A failing disk or a lack of rights says nothing about the contents.
      if (cause == EIO || cause == ENOMEM || !std::ifstream(path)) {
        throw std::system_error(cause == EIO || cause == ENOMEM ? cause : errno, std::generic_category(),
                                "cannot read " + path.string());
      }
      throw Damaged(fmt::format("{} is damaged: {}", path.string(), error.what()));
    }
  }

  h5::File* operator->() { return file ? &*file : nullptr; }
};

void check_format(int version, const std::filesystem::path& path) {
  if (version > kStoreFormat)
    throw InputError("{} has format {}, but this Ballast reads up to {}; use a later one", path.string(),
                     version, kStoreFormat);
}

Hdf5File::Hdf5File(std::unique_ptr<Open> open) : open_(std::move(open)) {}

Hdf5File::Hdf5File(const std::filesystem::path& path) : Hdf5File(std::make_unique<Open>(path)) {
  const int version = open_->use([&] {
    return open_->file.emplace(path, h5::File::ReadOnly, access_properties())
        .getAttribute("format_version")
        .read<int>();
  });
  check_format(version, path);
}

Hdf5File::~Hdf5File() {
  const std::scoped_lock lock(library_mutex);
  const h5::SilenceHDF5 quiet;
  open_.reset();
}

void Hdf5File::create(const std::filesystem::path& path, const std::function<void(Hdf5File&)>& fill) {
  write_atomically(path, [&](const std::filesystem::path& unfinished) {
    Hdf5File created(std::make_unique<Open>(path, true));
    Open& open = *created.open_;
    open.use([&] {
      open.file.emplace(unfinished, h5::File::Excl, access_properties())
          .createAttribute("format_version", kStoreFormat);
    });
    try {
      fill(created);
      // Closing cannot report a failure, and flushing can.
      open.use([&] { open->flush(); });
    } catch (const std::system_error&) {
      // HDF5 does not survive a close that fails, so the file stays open, and only gives back its space.
      open.use([&] { H5Iinc_ref(open->getId()); });
      std::error_code ignored;
      std::filesystem::resize_file(unfinished, 0, ignored);
      throw;
    }
  });
}

std::vector<std::string> Hdf5File::names() const {
  return open_->use([&] { return (*open_)->listObjectNames(); });
}

bool Hdf5File::has(const std::string& name) const {
  return open_->use([&] { return (*open_)->exist(name); });
}

int64_t Hdf5File::rows(const std::string& name) const {
  return open_->use([&] { return static_cast<int64_t>((*open_)->getDataSet(name).getDimensions().at(0)); });
}

at::Tensor Hdf5File::read(const std::string& name, int64_t first, int64_t count) const {
  return open_->use([&] {
    const auto dataset = (*open_)->getDataSet(name);
    const auto dimensions = dataset.getDimensions();
    std::vector<int64_t> shape(dimensions.begin(), dimensions.end());
    shape.at(0) = count;
    for (const auto& [dtype, stored] : element_types()) {
      if (stored != dataset.getDataType()) continue;
      auto values = at::empty(shape, dtype);
      select_rows(dataset, first, count).read_raw(static_cast<char*>(values.data_ptr()), stored);
      return values;
    }
    throw h5::DataTypeException(name + " has an unknown type");
  });
}

std::string Hdf5File::attribute(const std::string& name) const {
  return open_->use([&] { return (*open_)->getAttribute(name).read<std::string>(); });
}

void Hdf5File::write(const std::string& name, const at::Tensor& values, int64_t first, int64_t total) {
  const auto dense = values.cpu().contiguous();
  open_->use([&] {
    const auto types = element_types();
    const auto type =
        std::ranges::find(types, dense.scalar_type(), [](const auto& entry) { return entry.first; })->second;
    std::vector<size_t> shape(dense.sizes().begin(), dense.sizes().end());
    shape[0] = total;
    Open& open = *open_;
    const auto dataset =
        open->exist(name) ? open->getDataSet(name) : open->createDataSet(name, h5::DataSpace(shape), type);
    select_rows(dataset, first, dense.size(0))
        .write_raw(static_cast<const char*>(dense.const_data_ptr()), type);
  });
}

void Hdf5File::set_attribute(const std::string& name, const std::string& text) {
  open_->use([&] {
    // Of fixed length, since the heap of variable-length text has no checksum.
    const h5::FixedLengthStringType type(text.size() + 1, h5::StringPadding::NullTerminated,
                                         h5::CharacterSet::Utf8);
    (*open_)->createAttribute(name, h5::DataSpace::Scalar(), type).write(text);
  });
}

}  // namespace ballast
