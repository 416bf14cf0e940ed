// The double's NCCL. Members meet in a mapped file, so they may be threads or processes.
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <thread>

#include "tests/cuda/double_machine.h"

namespace {

constexpr int kMostMembers = 8;
constexpr size_t kMostValues = 1 << 22;

struct Table {
  struct Row {
    size_t count;
    bool was_recorded;
    std::array<float, kMostValues> values;
  };
  std::atomic<int64_t> arrivals;
  // Nobody can be two rounds ahead of one who has yet to read.
  std::array<std::array<Row, kMostMembers>, 2> rounds;
};

struct Membership {
  ~Membership() { munmap(table, sizeof(Table)); }

  std::array<Table::Row, kMostMembers>& rows() const { return table->rounds[round % 2]; }
  void meet() const {
    if (is_aborted) return;
    ++table->arrivals;
    while (table->arrivals < (round + 1) * size && !is_aborted)
      std::this_thread::sleep_for(std::chrono::microseconds(20));
  }

  Table* table = nullptr;
  int member = 0;
  int size = 0;
  int device = 0;
  int64_t round = 0;
  std::atomic<bool> is_aborted;
  // Each graph that holds a sum has a copy.
  std::shared_ptr<int> token = std::make_shared<int>();
};

}  // namespace

struct ncclComm {
  std::shared_ptr<Membership> membership = std::make_shared<Membership>();
};

using namespace delta::testing;

const char* ncclGetErrorString(ncclResult_t) { return "failed"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  (std::filesystem::temp_directory_path() / "nccl-XXXXXX").string().copy(id->internal, sizeof(id->internal) - 1);
  const int file = mkstemp(id->internal);
  const bool is_made = file >= 0 && ftruncate(file, sizeof(Table)) == 0;
  close(file);
  return is_made ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int size, ncclUniqueId id, int member) {
  require_rule(size <= kMostMembers && !is_recording(), "it cannot connect like that");
  if (current_device() == double_state().device_that_cannot_connect) return unlink(id.internal), ncclSystemError;
  const int file = open(id.internal, O_RDWR);
  if (file < 0 && double_state().device_that_cannot_connect >= 0) pause();
  require_rule(file >= 0, "all members need the first one's identifier");
  *communicator = new ncclComm;
  Membership& own = *(*communicator)->membership;
  own.table = static_cast<Table*>(mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  close(file);
  own.member = member;
  own.size = size;
  own.rows()[member].count = own.device = current_device();
  own.meet();
  require_rule(std::ranges::count(std::span(own.rows()).first(size), own.device, &Table::Row::count) == 1,
               "no two members may be on one device");
  ++own.round;
  if (member == 0) unlink(id.internal);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  communicator->membership->is_aborted = true;
  for (int milliseconds = 0; communicator->membership->token.use_count() > 1; ++milliseconds) {
    require_rule(milliseconds < 20'000, "an abort waits for the graphs that hold its sums");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t communicator, cudaStream_t stream) {
  const std::shared_ptr<Membership> own = communicator->membership;
  require_rule(type == ncclFloat && operation == ncclSum && count <= kMostValues, "it only sums so many floats");
  require_rule(own->device == current_device(), "a communicator's device must be the current one");
  for (const void* values : {from, static_cast<const void*>(to)}) {
    require_device_memory(values, static_cast<int64_t>(count * sizeof(float)));
  }
  const auto give = [=, was_recorded = is_recording(), held = is_recording() ? own->token : nullptr] {
    if (own->is_aborted) return;
    Table::Row& row = own->rows()[own->member];
    row.count = count;
    row.was_recorded = was_recorded;
    std::copy_n(static_cast<const float*>(from), count, row.values.begin());
  };
  const auto take = [=] {
    if (own->is_aborted) return;
    std::fill_n(static_cast<float*>(to), count, 0);
    for (const Table::Row& row : std::span(own->rows()).first(own->size)) {
      require_rule(row.count == count, "all members must make the same calls in the same order");
      require_rule(row.was_recorded == own->rows()[0].was_recorded, "all members or none must replay a sum");
      for (size_t index = 0; index < count; ++index) static_cast<float*>(to)[index] += row.values[index];
    }
    if (double_state().spoils_sums) static_cast<float*>(to)[count - 1] = 0;
    ++own->round;
  };
  enqueue_exchange(
      stream, give, [own] { own->meet(); }, take);
  return ncclSuccess;
}
