// Each comment gives a copy's size, and the names of its host side and its device side.
#include <unistd.h>

#include <cstring>
#include <sycl/sycl.hpp>
#include <vector>

struct Grid {
  std::vector<char> rho = std::vector<char>(9000);
  char* d_rho = nullptr;
};

[[gnu::noinline]] void upload(sycl::queue& queue, char* to, const char* from, size_t bytes) {
  queue.memcpy(to, from, bytes).wait();
}

[[gnu::noinline]] void with_pointers(sycl::queue& queue) {
  std::vector<char> first(9000), second(9000), third(9000), fourth(9000), result(9000);
  char* d_one = sycl::malloc_device<char>(9000, queue);
  char* d_two = sycl::malloc_device<char>(9000, queue);
  char* pinned = sycl::malloc_host<char>(9000, queue);
  char* shared = sycl::malloc_shared<char>(9000, queue);
  Grid grid;
  grid.d_rho = sycl::malloc_device<char>(9000, queue);

  queue.memcpy(d_one, first.data(), 1001).wait();       // 1001: first d_one
  queue.copy(second.data(), d_two, 1002).wait();        // 1002: second d_two
  queue.copy<char>(d_one, result.data(), 1003).wait();  // 1003: result d_one
  queue.memcpy(d_two, d_one, 1004).wait();              // 1004: d_two d_one
  queue.memcpy(d_one, pinned, 1005).wait();             // 1005: pinned d_one
  queue.memcpy(shared, first.data() + 8, 1006).wait();  // 1006: first shared
  upload(queue, grid.d_rho, grid.rho.data(), 1007);     // 1007: grid.rho grid.d_rho
  // 1008: third d_one
  queue.submit([&](sycl::handler& group) { group.memcpy(d_one, third.data(), 1008); });
  queue.wait();
  queue
      .submit([&](sycl::handler& group) {
        std::memcpy(second.data(), first.data(), 16);
        group.copy(fourth.data(), d_two, 1009);  // 1009: fourth d_two
      })
      .wait();

  // The runtime holds this copy back, and makes it in the wait or on a thread of its own.
  const sycl::event ready =
      queue.submit([](sycl::handler& group) { group.host_task([] { usleep(200'000); }); });
  const sycl::event held = queue.memcpy(d_two, third.data(), 3001, ready);
  queue.memcpy(d_one, fourth.data(), 3006, held).wait();
  queue.wait();

  // Either copy may be the one that ran.
  queue.submit([&](sycl::handler& group) {
    if (first[0] != 0) {
      group.memcpy(d_one, second.data(), 3002);
    } else {
      group.memcpy(d_two, result.data(), 3002);
    }
  });
  queue.wait();
  for (char* memory : {d_one, d_two, pinned, shared, grid.d_rho}) sycl::free(memory, queue);
}

[[gnu::noinline]] void with_buffers(sycl::queue& queue) {
  std::vector<char> input(2001), output(2002), initial(3003), update(2004), scaled(3005);
  sycl::buffer<char> b_input(sycl::range(2001)), b_output(sycl::range(2002));
  queue.submit([&](sycl::handler& group) {
    sycl::accessor to(b_input, group, sycl::write_only);
    group.copy(input.data(), to);  // 2001: input None
  });
  queue.submit([&](sycl::handler& group) {
    sycl::accessor from(b_output, group, sycl::read_only);
    group.copy(from, output.data());  // 2002: output None
  });
  // The runtime may upload `initial` while this command group is submitted.
  sycl::buffer<char> b_initial(initial.begin(), initial.end());
  queue.submit([&](sycl::handler& group) {
    sycl::accessor to(b_initial, group, sycl::range(2004), sycl::read_write);
    group.copy(update.data(), to);  // 2004: update None
  });
  sycl::buffer<char> b_scaled(scaled.data(), sycl::range(3005));
  queue.submit([&](sycl::handler& group) {
    sycl::accessor values(b_scaled, group);
    group.parallel_for(3005, [=](auto i) { values[i] *= 2; });
  });
  queue.wait();
}

int main() {
  sycl::queue queue;
  with_pointers(queue);
  with_buffers(queue);
}
