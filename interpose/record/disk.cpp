#include "record/disk.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

namespace xfertrace::disk {
namespace {

size_t offset_in_page(off_t offset) { return static_cast<size_t>(offset % sysconf(_SC_PAGESIZE)); }

int reserve(int file, off_t offset, size_t size) {
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(file, offset, static_cast<off_t>(size));
  return error;
}

// With a `file` of -1, this maps anonymous memory.
int map_pages(int file, off_t offset, size_t size, Region& region) {
  const size_t skip = offset_in_page(offset);
  const int flags = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
  const off_t first_page = file >= 0 ? offset - static_cast<off_t>(skip) : 0;
  void* start = mmap(nullptr, skip + size, PROT_READ | PROT_WRITE, flags, file, first_page);
  if (start == MAP_FAILED) return errno;
  region = {{static_cast<char*>(start) + skip, size}, offset};
  return 0;
}

}  // namespace

bool is_remote(const Descriptor& file) {
  constexpr std::array<uint32_t, 11> kRemote = {
      0x6969,      // NFS
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00C36400,  // Ceph
      0xAAD7AAEA,  // PanFS
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x5346414F,  // AFS
      0x65735546,  // FUSE
      0x01021997,  // 9p
  };
  struct statfs status{};
  return fstatfs(file.number(), &status) == 0 &&
         std::ranges::count(kRemote, static_cast<uint32_t>(status.f_type)) > 0;
}

bool can_map(const Descriptor& file) {
  void* probe = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  return probe != MAP_FAILED && munmap(probe, 1) == 0;
}

void make_directories(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0777);
  }
}

uint64_t size_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

int write_at(int file, std::string_view bytes, off_t offset) {
  // The program may have lowered its limit since this part of the file was made.
  if (offset + bytes.size() > size_limit()) return EFBIG;
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno != EINTR) return errno;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
    offset += std::max<ssize_t>(count, 0);
  }
  return 0;
}

int append(int file, off_t end, std::string_view bytes, size_t room) {
  int error = reserve(file, end, room);
  if (error == 0) error = write_at(file, bytes, end);
  if (error == 0) end += static_cast<off_t>(bytes.size());
  // The space was reserved only to check that it exists, so give back what was not written.
  std::ignore = ftruncate(file, end);
  return error;
}

int map(int file, off_t offset, size_t size, Region& region) {
  // With its blocks reserved, a store to the mapping cannot raise SIGBUS on a full disk.
  int error = reserve(file, offset, size);
  if (error == 0) error = map_pages(file, offset, size, region);
  // A partly extended file would end in zeros, which are not valid protobuf.
  if (error != 0) std::ignore = ftruncate(file, offset);
  return error;
}

int allocate(off_t offset, size_t size, Region& region) {
  return map_pages(-1, offset, size, region);
}

void release(const Region& region) {
  const size_t skip = offset_in_page(region.offset);
  munmap(region.bytes.data() - skip, skip + region.bytes.size());
}

}  // namespace xfertrace::disk
