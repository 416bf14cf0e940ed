#include "imagery/vectors/shape_index.h"

#include <cpl_quad_tree.h>

#include <cmath>
#include <mutex>
#include <optional>
#include <span>

#include "base/error.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/spill_file.h"

namespace delta::imagery {
namespace {

// Lengths are counted in doubles.
constexpr size_t kBatchLength = 2 << 20;
constexpr size_t kLengthInMemory = 1 << 20;
constexpr size_t kLongestPage = 8 << 10;
constexpr size_t kShapesInPage = 64;

// A shape's record is these fields, and then for each path its number of points and their coordinates.
enum Field { kLength, kLowX, kLowY, kHighX, kHighY, kKind, kFeature, kValue, kFieldCount };

size_t length_of(const double* record) { return static_cast<size_t>(record[kLength]); }
Box box_of(const double* record) { return {{record[kLowX], record[kLowY]}, {record[kHighX], record[kHighY]}}; }
CPLRectObj rectangle_of(const Box& box) { return {box.low.x, box.low.y, box.high.x, box.high.y}; }

Shape shape_of(const double* record) {
  Shape shape{.kind = static_cast<Shape::Kind>(static_cast<int>(record[kKind])),
              .box = box_of(record),
              .feature = static_cast<int64_t>(record[kFeature]),
              .value = static_cast<int32_t>(record[kValue])};
  for (const double* next = record + kFieldCount; next != record + length_of(record);) {
    for (Point& point : shape.paths.emplace_back(static_cast<size_t>(*next++))) {
      point = {next[0], next[1]};
      next += 2;
    }
  }
  return shape;
}

Error no_scratch_space() {
  return Error("cannot keep the vector features in the temporary folder",
               "they may take a quarter of its free space; set TMPDIR to a writable folder with more");
}

}  // namespace

// All indices share one, so that thousands of small files need neither a descriptor each nor more memory than one.
class ShapeIndex::Store {
 public:
  static std::shared_ptr<Store> shared() {
    static std::mutex mutex;
    static std::weak_ptr<Store> current;
    const std::lock_guard lock(mutex);
    std::shared_ptr<Store> store = current.lock();
    if (!store) current = store = std::make_shared<Store>();
    return store;
  }

  // Places in memory are negative.
  int64_t append(const std::vector<double>& page) {
    const std::lock_guard lock(mutex_);
    if (length_in_memory_ + page.size() <= kLengthInMemory) {
      length_in_memory_ += page.size();
      in_memory_.push_back(page);
      return -std::ssize(in_memory_);
    }
    if (!file_) file_.emplace();
    const std::optional<int64_t> place = file_->append(std::as_bytes(std::span(page)));
    if (!place || !file_->holds(0)) throw no_scratch_space();
    return *place;
  }

  void read(const Page& page, std::vector<double>& records) const {
    const std::lock_guard lock(mutex_);
    records.resize(page.length);
    if (page.place < 0) {
      records = in_memory_[-1 - page.place];
    } else if (!file_->read(page.place, std::as_writable_bytes(std::span(records)))) {
      throw no_scratch_space();
    }
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::vector<double>> in_memory_;
  size_t length_in_memory_ = 0;
  std::optional<SpillFile> file_;
};

ShapeIndex::ShapeIndex() : store_(Store::shared()) {}

void ShapeIndex::add(const Shape& shape) {
  size_t length = kFieldCount;
  for (const Path& path : shape.paths) length += 1 + 2 * path.size();
  if (batch_.size() + length > kBatchLength) write_batch();
  batch_.insert(batch_.end(), {static_cast<double>(length), shape.box.low.x, shape.box.low.y, shape.box.high.x,
                               shape.box.high.y, static_cast<double>(static_cast<int>(shape.kind)),
                               static_cast<double>(shape.feature), static_cast<double>(shape.value)});
  for (const Path& path : shape.paths) {
    batch_.push_back(static_cast<double>(path.size()));
    for (const Point& point : path) batch_.insert(batch_.end(), {point.x, point.y});
  }
  extent_.add(shape.box);
}

// Sort-tile-recursive packing (Leutenegger and others 1997): strips from west to east, each from south to north.
void ShapeIndex::write_batch() {
  std::vector<const double*> records;
  for (size_t start = 0; start < batch_.size(); start += length_of(&batch_[start])) records.push_back(&batch_[start]);
  std::ranges::sort(records, {}, [](const double* record) { return record[kLowX] + record[kHighX]; });
  const size_t strip_length =
      kShapesInPage * static_cast<size_t>(std::ceil(std::sqrt(static_cast<double>(records.size()) / kShapesInPage)));
  std::vector<double> page;
  for (size_t first = 0; first < records.size(); first += strip_length) {
    const auto strip = std::span(records).subspan(first, std::min(strip_length, records.size() - first));
    std::ranges::sort(strip, {}, [](const double* record) { return record[kLowY] + record[kHighY]; });
    for (size_t next = 0; next < strip.size();) {
      Box box;
      page.clear();
      do {
        page.insert(page.end(), strip[next], strip[next] + length_of(strip[next]));
        box.add(box_of(strip[next++]));
      } while (next < strip.size() && next % kShapesInPage != 0 &&
               page.size() + length_of(strip[next]) <= kLongestPage);
      pages_.push_back({box, store_->append(page), page.size()});
    }
  }
  batch_.clear();
}

void ShapeIndex::finish() {
  write_batch();
  batch_.shrink_to_fit();
  if (pages_.empty()) return;
  const CPLRectObj bounds = rectangle_of(extent_);
  CPLQuadTree* tree = CPLQuadTreeCreate(&bounds, nullptr);
  tree_ = std::shared_ptr<CPLQuadTree>(tree, CPLQuadTreeDestroy);
  CPLQuadTreeSetMaxDepth(tree, CPLQuadTreeGetAdvisedMaxDepth(static_cast<int>(pages_.size())));
  for (Page& page : pages_) {
    const CPLRectObj rectangle = rectangle_of(page.box);
    CPLQuadTreeInsertWithBounds(tree, &page, &rectangle);
  }
}

bool ShapeIndex::any_record(const Box& box, const std::function<bool(const double*)>& test) const {
  if (!box.meets(extent_)) return false;
  const CPLRectObj rectangle = rectangle_of(box);
  int count = 0;
  const Owned<VSIFree, void*[]> found(
      CPLQuadTreeSearch(static_cast<const CPLQuadTree*>(tree_.get()), &rectangle, &count));
  std::vector<double> records;
  for (int index = 0; index < count; ++index) {
    store_->read(*static_cast<const Page*>(found[index]), records);
    for (size_t start = 0; start < records.size(); start += length_of(&records[start])) {
      if (box.meets(box_of(&records[start])) && test(&records[start])) return true;
    }
  }
  return false;
}

std::vector<Shape> ShapeIndex::near(const Box& box) const {
  std::vector<Shape> shapes;
  any_record(box, [&](const double* record) {
    shapes.push_back(shape_of(record));
    return false;
  });
  return shapes;
}

bool ShapeIndex::any_near(const Box& box) const {
  return any_record(box, [](const double*) { return true; });
}

}  // namespace delta::imagery
