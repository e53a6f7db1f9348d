"""Reading calls and their arguments in C, C++, CUDA C++ and Fortran."""
