/* A tool of the user's, which prints what Kokkos tells it. */
#include <stdint.h>
#include <stdio.h>

struct Space {
  char name[64];
};

void kokkosp_allocate_data(struct Space space, const char* label, const void* data, uint64_t bytes) {
  printf("allocate %s %s %d %d\n", space.name, label, data != NULL, (int)bytes);
}

#ifdef REGIONS
void kokkosp_push_profile_region(const char* name) { printf("push %s\n", name); }
void kokkosp_pop_profile_region(void) { puts("pop"); }
#endif
