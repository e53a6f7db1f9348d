#include "storage/scratch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace xfertrace {

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category());
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void read_all(int descriptor, uint64_t offset, std::span<char> into) {
  while (!into.empty()) {
    const ssize_t got = pread(descriptor, into.data(), into.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) throw std::system_error(got < 0 ? errno : EIO, std::generic_category());
    offset += got;
    into = into.subspan(got);
  }
}

Scratch::File::~File() {
  if (descriptor >= 0) close(descriptor);
}

void Scratch::append(std::string_view bytes) {
  held_ += bytes;
  if (held_.size() < workspace_.buffer_bytes / 8) return;
  if (file_.descriptor < 0) {
    std::string path = workspace_.scratch_directory + "/xfertrace-XXXXXX";
    file_.descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (file_.descriptor < 0) throw std::system_error(errno, std::generic_category());
    unlink(path.c_str());
  }
  background_.wait();
  held_.swap(writing_);
  held_.clear();
  written_ += writing_.size();
  background_.start([this] { write_all(file_.descriptor, writing_); });
}

void Scratch::read(uint64_t offset, size_t size, char* into) {
  background_.wait();
  const size_t in_file = offset < written_ ? std::min<uint64_t>(size, written_ - offset) : 0;
  read_all(file_.descriptor, offset, {into, in_file});
  if (size > in_file) held_.copy(into + in_file, size - in_file, offset + in_file - written_);
}

}  // namespace xfertrace
