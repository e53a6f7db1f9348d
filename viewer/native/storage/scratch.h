#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "storage/background.h"

namespace xfertrace {

// The resources that the sorts and indexes on disk may use.
struct Workspace {
  std::string scratch_directory;
  // How much each of them keeps in memory before it spills to disk.
  size_t buffer_bytes = 0;
  bool has_threads = false;
};

// Throws std::system_error, as all of this folder does when the disk fails it.
void write_all(int descriptor, std::string_view bytes);
void read_all(int descriptor, uint64_t offset, std::span<char> into);

// Bytes that are appended, and later read. Once they are many, they go to a temporary file that has
// no name.
class Scratch {
 public:
  explicit Scratch(const Workspace& workspace)
      : workspace_(workspace), background_(workspace.has_threads) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  void append(std::string_view bytes);
  void read(uint64_t offset, size_t size, char* into);
  [[nodiscard]] uint64_t size() const { return written_ + held_.size(); }

 private:
  struct File {
    int descriptor = -1;

    ~File();
  };

  const Workspace& workspace_;
  File file_;
  // The bytes in the file, with those of `writing_`, which another thread may still be writing.
  uint64_t written_ = 0;
  std::string held_, writing_;
  Background background_;
};

}  // namespace xfertrace
