// The steps of a batch of processes, in blocks of packed records.
#pragma once

#include <string>
#include <vector>

#include "storage/packing.h"

namespace xfertrace::replay {

// Both classes throw std::system_error when the disk fails them.
class StepFile {
 public:
  explicit StepFile(const std::string& directory);
  StepFile(const StepFile&) = delete;
  StepFile& operator=(const StepFile&) = delete;
  ~StepFile();

  void add(Words step) {
    const size_t most = used_ + Packer::most_bytes(step.size());
    if (block_.size() < most) block_.resize(most + kBlockBytes);
    used_ = packer_.pack(step, block_.data() + used_) - block_.data();
    longest_ = std::max(longest_, step.size());
    if (used_ >= kBlockBytes) end_block();
  }

  // Returns the file's size. A process's steps are those between two such sizes.
  int64_t end_block();

 private:
  static constexpr size_t kBlockBytes = size_t{1} << 17U;

  int descriptor_;
  int64_t size_ = 0;
  Packer packer_;
  std::vector<char> block_;
  size_t used_ = 0, longest_ = 0;
};

class StepReader {
 public:
  StepReader(const std::string& directory, int64_t from, int64_t until);
  StepReader(const StepReader&) = delete;
  StepReader& operator=(const StepReader&) = delete;
  ~StepReader();

  // Null after the last. The words are valid until the next call.
  const int64_t* next() {
    if (at_ == end_ && !read_block()) return nullptr;
    at_ = packer_.unpack(at_);
    return packer_.words();
  }

 private:
  bool read_block();
  void read(void* into, size_t size);

  int descriptor_;
  int64_t position_, until_;
  Packer packer_;
  std::vector<char> block_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace xfertrace::replay
