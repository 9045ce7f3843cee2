#include "cluster/work_queue.h"

#include <chrono>
#include <utility>

#include "cluster/messages.h"
#include "cluster/stop.h"

namespace ballast {

WorkQueue::WorkQueue(World& world, std::vector<Task> tasks, size_t groups)
    : world_(world), tasks_(std::move(tasks)), tallies_(groups), working_(world.size()) {
  world.meet();
  if (world.leads() && world.size() > 1) server_ = std::thread([this] { serve(); });
}

WorkQueue::~WorkQueue() {
  if (!drained_) {
    request_stop();
    ask(Report::kLeaving);
  }
  leader_waits_ = true;
  if (server_.joinable()) server_.join();
}

std::optional<Task> WorkQueue::next() {
  in_hand_ = ask(std::exchange(report_, Report::kFinished));
  drained_ = !in_hand_;
  return in_hand_;
}

std::vector<WorkQueue::Tally> WorkQueue::tallies() const {
  const std::scoped_lock lock(mutex_);
  return tallies_;
}

std::optional<Task> WorkQueue::answer(Report report, int64_t group) {
  const std::scoped_lock lock(mutex_);
  if (report == Report::kFinished) ++tallies_[group].finished;
  if (report == Report::kFailed) tallies_[group].dropped = true;
  while (report != Report::kLeaving && handed_out_ < tasks_.size()) {
    const Task task = tasks_[handed_out_++];
    if (!tallies_[task.group].dropped) return task;
  }
  --working_;
  return std::nullopt;
}

std::optional<Task> WorkQueue::ask(Report report) {
  const int64_t group = in_hand_.value_or(Task{}).group;
  if (world_.leads()) return answer(report, group);
  send(Tag::kTaskRequest, {0, {static_cast<int64_t>(report), group}});
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(500))) {
    pulse();
    if (const auto reply = try_receive(Tag::kTask)) {
      return reply->words[0] < 0 ? std::nullopt : std::optional(Task{reply->words[0], reply->words[1]});
    }
  }
}

void WorkQueue::serve() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    while (const auto request = try_receive(Tag::kTaskRequest)) {
      const Task task = answer(static_cast<Report>(request->words[0]), request->words[1]).value_or(Task{-1});
      send(Tag::kTask, {request->rank, {task.group, task.item}});
    }
    const std::scoped_lock lock(mutex_);
    if (working_ == 0) return;
    if (leader_waits_) pulse();
  }
}

}  // namespace ballast
