// The double's streams, events and graphs. A stream's work is done as late as the rules allow, or for a side stream
// optionally as early, so that a missing wait in either direction gives wrong results.
#include <deque>
#include <optional>
#include <vector>

#include "tests/cuda/double_machine.h"

using Work = std::function<void()>;

// A place in a stream's work.
struct Mark {
  cudaStream_t stream = nullptr;
  int64_t count = 0;
};

struct CUstream_st {
  struct Item {
    Work work;
    Mark awaited;
    bool is_unlocked = false;
  };
  int device = 0;
  std::deque<Item> queue;
  int64_t done = 0;

  Mark end() { return {this, done + std::ssize(queue)}; }
};
struct CUevent_st {
  int device = 0;
  Mark mark;
  // Where it was last recorded, if that was in a recording.
  std::optional<Mark> recorded;
};
struct CUgraph_st {
  std::vector<Work> calls;
};
struct CUgraphExec_st {
  std::vector<Work> calls;
};

namespace delta::testing {
namespace {

struct Recording {
  cudaStream_t origin;
  CUgraph_st graph;
  // For each stream that has joined, how much work it was given, and how much of that the origin has waited for.
  std::map<cudaStream_t, int64_t> given;
  std::map<cudaStream_t, int64_t> awaited;
};
thread_local std::optional<Recording> recording;

// They are never freed, since an event may outlive the stream that it marks.
std::deque<CUstream_st>& streams() {
  static auto* const all = new std::deque<CUstream_st>;
  return *all;
}

void require_current(cudaStream_t stream) {
  require_rule(stream != nullptr, "all work goes to the backend's own streams");
  require_rule(stream->device == current_device(), "a stream's device must be the current one");
}

// Does it now, or with each launch of the graph that is being recorded.
void issue(cudaStream_t stream, Work call) {
  const auto lock = lock_machine();
  require_current(stream);
  if (!recording) return call();
  require_rule(recording->given.contains(stream), "a stream joins a recording by waiting for one of its events");
  recording->graph.calls.push_back(std::move(call));
}

void run_what_is_free(CUstream_st& stream) {
  for (; !stream.queue.empty(); ++stream.done, stream.queue.pop_front()) {
    const CUstream_st::Item& item = stream.queue.front();
    if (item.is_unlocked || (item.awaited.stream != nullptr && item.awaited.stream->done < item.awaited.count)) return;
    if (item.work) item.work();
  }
}

// The caller holds the lock, once.
void reach(Mark mark) {  // NOLINT(misc-no-recursion)
  if (mark.stream == nullptr) return;
  for (CUstream_st& stream = *mark.stream; stream.done < mark.count; ++stream.done, stream.queue.pop_front()) {
    const CUstream_st::Item item = stream.queue.front();
    reach(item.awaited);
    if (item.is_unlocked) {
      machine().allow_access(false);
      machine().mutex.unlock();
      item.work();
      machine().mutex.lock();
      machine().allow_access(true);
    } else if (item.work) {
      item.work();
    }
  }
}

void wait_for(const std::function<std::vector<Mark>()>& marks) {
  const auto lock = lock_machine();
  require_rule(!recording, "nothing may wait while a stream is recorded");
  machine().allow_access(true);
  for (const Mark mark : marks()) {
    for (CUstream_st& other : streams()) {
      if (double_state().hurries_side_streams && mark.stream != nullptr && &other != mark.stream &&
          other.device == mark.stream->device) {
        run_what_is_free(other);
      }
    }
    reach(mark);
  }
  machine().allow_access(false);
}

}  // namespace

bool is_recording() { return recording.has_value(); }

void finish_device() {
  wait_for([] {
    std::vector<Mark> ends;
    for (CUstream_st& stream : streams()) {
      if (stream.device == current_device()) ends.push_back(stream.end());
    }
    return ends;
  });
}

void enqueue(cudaStream_t stream, Work work) {
  const auto lock = lock_machine();
  issue(stream, [stream, work = std::move(work)] { stream->queue.push_back({work}); });
  ++(recording ? recording->given[stream] : double_state().direct_launches);
}

void enqueue_exchange(cudaStream_t stream, Work before, Work wait, Work after) {
  enqueue(stream, std::move(before));
  issue(stream, [stream, wait = std::move(wait)] { stream->queue.push_back({wait, {}, true}); });
  enqueue(stream, std::move(after));
}

}  // namespace delta::testing

using namespace delta::testing;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  const auto lock = lock_machine();
  *stream = &streams().emplace_back(CUstream_st{current_device()});
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  wait_for([&] {
    ++double_state().waits;
    return std::vector{stream->end()};
  });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st{current_device()};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  require_rule(event->device == stream->device, "an event and its stream must be of one device");
  issue(stream, [=] { event->mark = stream->end(); });
  event->recorded = recording ? std::optional(Mark{stream, recording->given[stream]}) : std::nullopt;
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  require_rule(event->recorded.has_value() == recording.has_value(), "no wait may cross a recording's border");
  if (recording && event->recorded) {
    recording->given.try_emplace(stream);
    int64_t& awaited = recording->awaited[event->recorded->stream];
    if (stream == recording->origin) awaited = std::max(awaited, event->recorded->count);
  }
  issue(stream, [=] { stream->queue.push_back({{}, event->mark}); });
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  wait_for([&] {
    ++double_state().waits;
    return std::vector{event->mark};
  });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  require_rule(!recording, "a thread records once at a time");
  recording = Recording{.origin = stream, .given = {{stream, 0}}};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  Recording whole = std::move(recording.value());
  recording.reset();
  for (const auto& [stream, count] : whole.given) {
    require_rule(stream == whole.origin || whole.awaited[stream] == count, "a recording's streams must join its first");
  }
  const bool can_record = double_state().can_record && current_device() != double_state().device_that_cannot_record;
  *graph = can_record ? new CUgraph_st(std::move(whole.graph)) : nullptr;
  return *graph != nullptr ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* runnable, cudaGraph_t graph, unsigned long long) {
  *runnable = new CUgraphExec_st{graph->calls};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t runnable, cudaStream_t stream) {
  const auto lock = lock_machine();
  require_current(stream);
  ++double_state().replays;
  for (const Work& call : runnable->calls) call();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t runnable) {
  delete runnable;
  return cudaSuccess;
}
