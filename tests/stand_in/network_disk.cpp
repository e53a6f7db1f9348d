// Preloaded, this makes every file seem to be on NFS.
#include <linux/magic.h>
#include <sys/vfs.h>

int fstatfs(int /*descriptor*/, struct statfs* status) noexcept {
  *status = {};
  status->f_type = NFS_SUPER_MAGIC;
  return 0;
}
