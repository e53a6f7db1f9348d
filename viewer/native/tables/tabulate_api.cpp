// Memory hardly grows with the number of calls: they are sorted on disk by time, and the device's
// records by correlation.
#include "tables/tabulate_api.h"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "decode/chunk_reader.h"
#include "tables/parallel_decoder.h"
#include "tables/sweep.h"

namespace xfertrace::tables {
namespace {

// For the progress bar: the share of a file's usual time that has passed when each step ends.
constexpr double kRead = 0.25;
constexpr double kSurveyed = 0.3;
constexpr double kJoined = 0.35;
constexpr double kSampled = 0.5;
constexpr double kSwept = 0.96;
constexpr int64_t kShownEvery = 1024;
constexpr int64_t kRawRowsInPage = 8192;

class FileTabulation {
 public:
  FileTabulation(Tabulation& job, const Workspace& workspace, Output& output)
      : job_(job),
        request_(job.files[job.file]),
        workspace_(workspace),
        output_(output),
        chunks_(request_.path, snapshot()),
        definitions_(workspace, decoder_),
        commands_(workspace, definitions_),
        sweep_(workspace, request_.process, filter(), decoder_, definitions_, output) {}

  void run() {
    read();
    survey();
    if (AwaitedCopies& awaited = sweep_.awaited_copies(); awaited.are_possible()) {
      pass(kJoined, [&awaited](const Command& command) { awaited.survey(command); });
    }
    if (definitions_.has_sampling) {
      sweep_.begin_pass();
      pass(kSampled, [this](const Command& command) { sweep_.sample(command); });
    }
    sweep_.begin_pass();
    pass(kSwept, [this](const Command& command) { sweep_.tabulate(command); });
    commands_.visit_unclaimed([this](const Work& work) { sweep_.add_unclaimed(work); });
    ProcessRow stats = sweep_.finish([this](double share) { show(kSwept, 1, share); });
    stats.exit_time = static_cast<int64_t>(chunks_.header().exit_time);
    stats.lost_calls = static_cast<int64_t>(chunks_.header().lost_calls);
    stats.damaged_parts = static_cast<int64_t>(chunks_.damaged_parts()) + malformed_chunks_;
    stats.is_cut = chunks_.is_cut();
    stats.has_windows = definitions_.windows.are_used();
    stats.is_between_windows = definitions_.windows.are_all_closed();
    output_.add(stats);
    add_windows(std::max(stats.exit_time, or_zero(stats.last_time)));
  }

 private:
  void add_windows(int64_t end) {
    for (const auto& [start, finish] : definitions_.windows.all()) {
      output_.add(WindowRow{request_.process, start,
                            finish != Windows::kOpen ? finish : std::max(start, end)});
    }
  }

  [[nodiscard]] std::string_view snapshot() const {
    return {request_.snapshot, request_.snapshot_size};
  }

  [[nodiscard]] Filter filter() const {
    Filter filter{request_.start, request_.end};
    if (request_.devices != nullptr) {
      filter.devices.emplace(request_.devices, request_.devices + request_.device_count);
    }
    if (request_.ranges != nullptr) {
      filter.ranges.emplace(request_.ranges, request_.ranges + request_.range_count);
    }
    return filter;
  }

  void show(double from, double to, double share) {
    std::atomic_ref(job_.share_of_file)
        .store(from + ((to - from) * share), std::memory_order_relaxed);
    if (std::atomic_ref(job_.is_cancelled).load(std::memory_order_relaxed)) {
      throw std::system_error(ECANCELED, std::generic_category());
    }
  }

  void decode(const ChunkRecords& records) {
    if (!decoder_.decode(records)) ++malformed_chunks_;
    if (decoder_.rows() < kRawRowsInPage) return;
    output_.add_raw(request_.process, decoder_);
    decoder_.clear_rows();
  }

  void read_until(uint64_t end) {
    while (chunks_.position() < end) {
      const std::optional<ChunkRecords> records = chunks_.next();
      if (!records) break;
      decode(*records);
      show(0, kRead, std::min(ratio(chunks_.position(), end), 1.0));
    }
  }

  // Decodes the file's two halves side by side. Returns false if the second half's results cannot
  // be used, and the caller must then read it.
  bool read_halves(CallReader& calls, ItemLists& item_lists) {
    const auto second =
        std::make_unique<ParallelDecoder>(workspace_, request_.path, snapshot(), item_lists);
    read_until(second->start());
    if (chunks_.position() != second->start() || !second->can_follow(decoder_)) return false;
    second->visit_other_records([this](const ChunkRecords& records) { decode(records); });
    calls.absorb(second->calls());
    calls.end_of_file();
    commands_.absorb(second->commands());
    return true;
  }

  void read() {
    ItemLists item_lists;
    CallReader calls(decoder_, commands_, item_lists);
    decoder_.observe("stalls", [&calls](const Table& row, int64_t) { calls.add_stall(row); });
    const bool is_long = workspace_.has_threads && chunks_.size() > workspace_.buffer_bytes;
    if (!is_long || !read_halves(calls, item_lists)) {
      read_until(chunks_.size());
      calls.end_of_file();
    }
    definitions_.end_of_file();
    output_.add_raw(request_.process, decoder_);
    item_lists.write(request_.process, output_);
  }

  // The commands that were set aside while decoding are usually all that the survey needs. But a
  // record can come after the call that it refers to. The counts then fall short, and the other
  // commands are surveyed too.
  void survey() {
    int64_t references = 0;
    const bool has_all_work = commands_.visit_unusual([&](const Command& command) {
      references += definitions_.references_to(command.call);
      sweep_.survey(command);
    });
    if (references < definitions_.references() || !has_all_work) {
      pass(kSurveyed, [this](const Command& command) {
        if (command.call.is_unusual == 0) sweep_.survey(command);
      });
    }
    sweep_.end_survey();
  }

  void pass(double until, const auto& step) {
    int64_t count = 0;
    commands_.visit([&](const Command& command) {
      step(command);
      if (++count % kShownEvery == 0) show(done_, until, ratio(count, commands_.size()));
    });
    done_ = until;
  }

  Tabulation& job_;
  const FileRequest& request_;
  const Workspace& workspace_;
  Output& output_;
  ChunkReader chunks_;
  Decoder decoder_;
  Definitions definitions_;
  Commands commands_;
  Sweep sweep_;
  int64_t malformed_chunks_ = 0;
  double done_ = kRead;
};

void tabulate(Tabulation& job) {
  const Workspace workspace{job.scratch_directory, static_cast<size_t>(job.buffer_bytes),
                            job.has_threads};
  Output output(workspace, job.directory);
  for (int64_t file = 0; file < job.file_count; ++file) {
    std::atomic_ref(job.share_of_file) = 0;
    std::atomic_ref(job.file) = file;
    std::make_unique<FileTabulation>(job, workspace, output)->run();
  }
  output.close();
}

}  // namespace
}  // namespace xfertrace::tables

int64_t xft_least_excess_ns() { return xfertrace::tables::kLeastExcessNs; }

int64_t xft_large_copy_bytes() { return xfertrace::tables::kLargeCopyBytes; }

void xft_tabulate(Tabulation* job) {
  const auto fail = [job](const char* why) {
    std::snprintf(job->error, sizeof job->error, "%s", why);
  };
  try {
    xfertrace::tables::tabulate(*job);
  } catch (const std::system_error& error) {
    job->error_number = error.code().value();
  } catch (const std::bad_alloc&) {
    fail("there is not enough memory to read it");
  } catch (const std::exception& error) {
    fail(error.what());
  }
}
