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
  while (size > 0 && offset < written_) {
    const ssize_t got = pread(file_.descriptor, into, size, static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) throw std::system_error(got < 0 ? errno : EIO, std::generic_category());
    offset += got;
    into += got;
    size -= got;
  }
  if (size > 0) held_.copy(into, size, offset - written_);
}

}  // namespace xfertrace
