// From trace files to a directory of tables. viewer/xfertrace/native.py mirrors this.
#pragma once

#include <cstddef>
#include <cstdint>

struct FileRequest {
  const char* path;
  int64_t process;  // the value of its rows' column `process`
  int64_t start, end;
  const int64_t* devices;  // null for all
  int64_t device_count;
  const char* snapshot;  // packed, or null to read the file as it is now
  size_t snapshot_size;
  const int64_t* ranges;  // the string ids of an NVTX range's name, or null for no range
  int64_t range_count;
};

struct Tabulation {
  const FileRequest* files;
  int64_t file_count;
  const char* directory;
  const char* scratch_directory;
  int64_t buffer_bytes;
  bool has_threads;
  // While the work goes on, another thread may set `is_cancelled` and read the two members after
  // it.
  bool is_cancelled;
  int64_t file;
  double share_of_file;
  // After a failure, one of these is set: the errno of writing the tables, or what is wrong with
  // the trace `file`.
  int32_t error_number;
  char error[256];
};

extern "C" [[gnu::visibility("default")]] void xft_tabulate(Tabulation* job);
extern "C" [[gnu::visibility("default")]] int64_t xft_least_excess_ns();
extern "C" [[gnu::visibility("default")]] int64_t xft_large_copy_bytes();
