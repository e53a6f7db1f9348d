! Copies from Fortran. `! SIZE: HOST DEVICE` says what each must be called.
module driver
  use iso_c_binding
  interface
    integer(c_int) function cuInit(flags) bind(c, name="cuInit")
      import
      integer(c_int), value :: flags
    end function
    integer(c_int) function cuMemAlloc(address, bytes) bind(c, name="cuMemAlloc_v2")
      import
      integer(c_int64_t) :: address
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function cuMemcpyHtoD(to, from, bytes) bind(c, name="cuMemcpyHtoD_v2")
      import
      integer(c_int64_t), value :: to
      type(c_ptr), value :: from
      integer(c_size_t), value :: bytes
    end function
  end interface
  type grid_t
    real, allocatable :: rho(:, :)
  contains
    procedure, nopass :: upload_later
  end type
contains
  subroutine upload(to, values, bytes)
    integer(c_int64_t) :: to
    real, target :: values(*)
    integer :: bytes
    if (cuMemcpyHtoD(to, c_loc(values), int(bytes, c_size_t)) /= 0) stop 1
  end subroutine
  ! The first is passed by descriptor, and `this` is a name like any other.
  subroutine upload_second(shape, this, to)
    real :: shape(:)
    type(grid_t), target :: this
    integer(c_int64_t) :: to
    if (cuMemcpyHtoD(to, c_loc(this%rho), int(size(shape) - 20, c_size_t)) /= 0) stop 1
  end subroutine
  subroutine upload_later(earlier, later, to)
    real, target :: earlier(*), later(*)
    integer(c_int64_t) :: to
    if (cuMemcpyHtoD(to, c_loc(later), 1005_c_size_t) + loc(earlier) == 0) stop 1
  end subroutine
end module

program solver
  use driver
  real, allocatable, target :: Salinity(:), heat(:)
  real, target :: heat2(1024)
  type(grid_t), target :: grid, other, spare
  integer(c_int64_t) :: d_field
  allocate(Salinity(1024), heat(1024), grid%rho(64, 64))
  if (cuInit(0) + cuMemAlloc(d_field, 4096_c_size_t) /= 0) stop 1
  if (cuMemcpyHtoD(d_field, &  ! a comment
                   c_loc(Salinity(3)), 1001_c_size_t) /= 0) stop 1  ! 1001: salinity d_field
  call upload(d_field, grid%rho(1, 2), 1002)  ! 1002: grid%rho d_field
  call upload(bytes=1003, values=heat, to=d_field)  ! 1003: heat d_field
  allocate(other%rho(64, 64))
  call upload_second(heat, other, d_field)  ! 1004: other%rho d_field
  call grid%upload_later(Salinity, heat2, d_field)  ! 1005: heat2 d_field
  block
    real, allocatable, target :: heat(:)
    allocate(heat(1024))
    call upload(d_field, heat, 1006)  ! 1006: heat d_field
  end block
  allocate(spare%rho(64, 64))
  associate (heat => spare%rho)
    call upload(d_field, heat, 1007)  ! 1007: spare%rho d_field
  end associate
end program
