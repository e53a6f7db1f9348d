include(Programs)
add_opencl_program(heat_opencl heat_opencl.cpp)
add_cuda_program(heat_cuda heat.cu)
