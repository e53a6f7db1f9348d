#include "replay/step_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "storage/scratch.h"

namespace xfertrace::replay {
namespace {

struct BlockHeader {
  uint64_t bytes, longest_record;
};

int open_steps(const std::string& directory, int flags) {
  const int descriptor = open((directory + "/steps").c_str(), flags | O_CLOEXEC, 0600);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category());
  return descriptor;
}

}  // namespace

StepFile::StepFile(const std::string& directory)
    : descriptor_(open_steps(directory, O_WRONLY | O_CREAT | O_TRUNC)) {}

StepFile::~StepFile() { close(descriptor_); }

int64_t StepFile::end_block() {
  if (used_ == 0) return size_;
  const BlockHeader header{used_, longest_};
  write_all(descriptor_, {reinterpret_cast<const char*>(&header), sizeof header});
  write_all(descriptor_, {block_.data(), used_});
  size_ += static_cast<int64_t>(sizeof header + used_);
  packer_.reset();
  used_ = longest_ = 0;
  return size_;
}

StepReader::StepReader(const std::string& directory, int64_t from, int64_t until)
    : descriptor_(open_steps(directory, O_RDONLY)), position_(from), until_(until) {}

StepReader::~StepReader() { close(descriptor_); }

void StepReader::read(void* into, size_t size) {
  read_all(descriptor_, position_, {static_cast<char*>(into), size});
  position_ += static_cast<int64_t>(size);
}

bool StepReader::read_block() {
  if (position_ >= until_) return false;
  BlockHeader header{};
  read(&header, sizeof header);
  block_.resize(header.bytes + Packer::most_bytes(0));
  read(block_.data(), header.bytes);
  packer_.reset(header.longest_record);
  at_ = block_.data();
  end_ = at_ + header.bytes;
  return true;
}

}  // namespace xfertrace::replay
