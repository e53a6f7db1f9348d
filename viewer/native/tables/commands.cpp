#include "tables/commands.h"

#include "tables/times.h"

namespace xfertrace::tables {
namespace {

constexpr size_t kCallKeyWords = 2;

bool is_unusual(const Work& work) { return work.kind == WorkKind::KERNEL || work.result != 0; }

}  // namespace

Commands::Commands(const Workspace& workspace, const Definitions& definitions)
    : definitions_(definitions),
      calls_(workspace, kCallKeyWords, kSortedBlockBytes),
      unusual_calls_(workspace, kCallKeyWords, kSortedBlockBytes),
      work_(workspace),
      unusual_work_(workspace) {}

[[gnu::flatten]] void Commands::add_call(std::span<int64_t> words) {
  Call& call = *reinterpret_cast<Call*>(words.data());
  bool is_usual = call.kind.is_any(CallKind::COPY, CallKind::WAIT) &&
                  (call.result | call.await_count) == 0 && !definitions_.may_refer_to(call);
  for (const Copy& copy : copies_after(call)) {
    is_usual = is_usual && !Rates::is_large(copy) && copy.cause == Cause::REQUEST;
  }
  call.is_unusual = !is_usual;
  calls_.add(words);
  if (!is_usual) set_aside(words);
}

[[gnu::noinline]] void Commands::set_aside(Words call) { unusual_calls_.add(call); }

[[gnu::flatten]] void Commands::add_work(const Work& work) {
  work_.add(work);
  if (is_unusual(work)) set_aside(work);
}

[[gnu::noinline]] void Commands::set_aside(const Work& work) {
  unusual_work_.add(work);
  ++unusual_work_count_;
}

void Commands::absorb(Commands& other) {
  calls_.absorb(other.calls_);
  unusual_calls_.absorb(other.unusual_calls_);
  work_.absorb(other.work_);
  unusual_work_.absorb(other.unusual_work_);
  unusual_work_count_ += other.unusual_work_count_;
}

inline void Commands::attach(const Work& work, const Call*& call) {
  if (work.result != 0) [[unlikely]] {
    call = &(failed_ = *call);
    failed_.result = work.result;
    failed_.error = work.error;
    failed_.failed_later = 1;
    return;
  }
  own_work_.push_back(work);
  if (work.start <= call->start - kEarliestLeadNs) own_work_.back().untimed = 1;
}

Command Commands::command_at(const int64_t* words, WorkIndex& records) {
  const Call* call = &record_at<Call>(words);
  const std::span<const Copy> copies = copies_after(*call);
  const auto* const awaits = reinterpret_cast<const int64_t*>(copies.data() + copies.size());
  own_work_.clear();
  if (call->correlation != 0) {
    records.take(call->correlation, [&](const Work& work) { attach(work, call); });
  }
  return {*call, copies, std::span(awaits, call->await_count), own_work_};
}

bool Commands::visit_unusual(const std::function<void(const Command&)>& visitor) {
  Merge calls(unusual_calls_);
  work_.rewind();
  unusual_work_.rewind();
  uint64_t met = 0;
  while (const int64_t* const words = calls.next()) {
    const Call& call = record_at<Call>(words);
    visitor(command_at(words, call.copy_count > 0 ? work_ : unusual_work_));
    met += std::ranges::count_if(own_work_, is_unusual);
  }
  // A failure is never counted in `met`, so a trace with one always gives false.
  return met == unusual_work_count_;
}

void Commands::visit_unclaimed(const std::function<void(const Work&)>& visitor) {
  work_.visit_untaken([&visitor](const Work& work) {
    if (work.result == 0) visitor(work);
  });
}

}  // namespace xfertrace::tables
