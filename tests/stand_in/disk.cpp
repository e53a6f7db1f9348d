// When preloaded, this makes the file system misbehave in the ways that STAND_IN_DISK lists:
//
//   network     it reports itself as a network file system
//   unmappable  shared mappings fail
//   small       no file grows beyond 100,000 bytes
//   read-only   no file can be created, even by root
//   meddling    just before the third write, all descriptors are closed and a file is opened
//
// With STAND_IN_LINK, a link to that path takes the name of each new file just before it is
// created.
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

namespace {

constexpr off_t kRoom = 100'000;

bool is(const char* trait) {
  const char* traits = std::getenv("STAND_IN_DISK");
  return traits != nullptr && std::strstr(traits, trait) != nullptr;
}

int programs_file = -1;

void meddle() {
  static std::atomic<int> writes = 0;
  if (!is("meddling") || ++writes != 3) return;
  for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
  programs_file = openat(AT_FDCWD, "program.dat", O_RDWR | O_CREAT, 0600);
}

[[gnu::destructor]] void check_programs_file() {
  if (programs_file >= 0 && write(programs_file, "intact", 6) != 6) std::abort();
}

}  // namespace

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): the C library's signature
int open(const char* path, int flags, ...) {
  mode_t mode = 0;
  if ((flags & O_CREAT) != 0) {
    va_list rest;
    va_start(rest, flags);
    mode = va_arg(rest, mode_t);
    va_end(rest);
    const char* target = std::getenv("STAND_IN_LINK");
    if (target != nullptr && symlink(target, path) != 0) std::abort();
    if (is("read-only")) {
      errno = EACCES;
      return -1;
    }
  }
  return openat(AT_FDCWD, path, flags, mode);
}

int fstatfs(int /*descriptor*/, struct statfs* status) noexcept {
  *status = {};
  status->f_type = is("network") ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC;
  return 0;
}

void* mmap(void* at, size_t size, int access, int flags, int descriptor, off_t offset) noexcept {
  if (descriptor >= 0 && (flags & MAP_SHARED) != 0 && is("unmappable")) {
    errno = ENODEV;
    return MAP_FAILED;
  }
  return reinterpret_cast<void*>(syscall(SYS_mmap, at, size, access, flags, descriptor, offset));
}

// Like a real disk, the next two functions use up what space there is before they fail.
int posix_fallocate(int descriptor, off_t offset, off_t size) {
  meddle();
  const off_t granted = is("small") ? std::min(size, kRoom - offset) : size;
  if (granted > 0 && ftruncate(descriptor, offset + granted) != 0) return errno;
  return granted == size ? 0 : ENOSPC;
}

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  meddle();
  if (is("small") && offset >= kRoom) {
    errno = ENOSPC;
    return -1;
  }
  if (is("small")) size = std::min<size_t>(size, kRoom - offset);
  return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}
