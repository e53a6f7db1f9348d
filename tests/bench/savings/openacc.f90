! The OpenACC programs of the savings benchmark. tests/support/savings.py describes their command
! line and their output. Each case returns the nanoseconds that its loop took.
module cases
  implicit none
contains
  ! With an argument of this kind, gfortran's clock counts nanoseconds.
  integer(8) function now()
    call system_clock(now)
  end function

  ! The solver of examples/ocean.f90, which allocates its arrays on the device at each step. The fix
  ! keeps them there. Here the host changes every array between steps, so that all copies are needed.
  integer(8) function ocean(is_fixed) result(time)
    logical, intent(in) :: is_fixed
    integer, parameter :: nx = 128, ny = 128, nz = 32
    real, allocatable :: temperature(:, :, :), salinity(:, :, :)
    real, allocatable, dimension(:, :) :: depth, wind_u, wind_v, heat_flux, rain, ice
    integer :: step, i, j, k

    allocate(temperature(nx, ny, nz), source=10.0)
    allocate(salinity(nx, ny, nz / 4), source=0.035)
    allocate(depth(nx, ny), source=40.0)
    allocate(wind_u(nx, ny), source=2.0)
    allocate(wind_v(nx, ny), source=3.0)
    allocate(heat_flux(nx, ny), source=5.0)
    allocate(rain(nx, ny), source=0.5)
    allocate(ice(nx, ny), source=0.25)

    time = now()
    !$acc data create(temperature, salinity, depth, wind_u, wind_v, heat_flux, rain, ice) if(is_fixed)
    do step = 1, 1000
      call raise(temperature, size(temperature))
      call raise(salinity, size(salinity))
      call raise(depth, size(depth))
      call raise(wind_u, size(wind_u))
      call raise(wind_v, size(wind_v))
      call raise(heat_flux, size(heat_flux))
      call raise(rain, size(rain))
      call raise(ice, size(ice))
      if (is_fixed) then
        !$acc update device(temperature, salinity, depth, wind_u, wind_v, heat_flux, rain, ice)
      else
        !$acc enter data copyin(temperature, salinity, depth, wind_u, wind_v, heat_flux, rain, ice)
      end if
      do k = 1, nz
        temperature(:, 1, k) = temperature(:, 2, k) + 1
        !$acc update device(temperature(:, 1, k))
      end do
      !$acc parallel loop collapse(3) default(present)
      do k = 1, nz
        do j = 1, ny
          do i = 1, nx
            temperature(i, j, k) = temperature(i, j, k) + salinity(i, j, (k + 3) / 4) * &
              (heat_flux(i, j) + wind_u(i, j) * wind_v(i, j) - rain(i, j) - ice(i, j)) / depth(i, j)
          end do
        end do
      end do
      if (is_fixed) then
        !$acc update self(temperature)
      else
        !$acc exit data copyout(temperature) delete(salinity, depth, wind_u, wind_v, heat_flux, rain, ice)
      end if
    end do
    !$acc end data
    time = now() - time
  end function

  subroutine raise(values, count)
    integer, intent(in) :: count
    real, intent(inout) :: values(count)
    integer :: i
    !GCC$ vector
    do i = 1, count
      values(i) = values(i) + 0.000137
    end do
  end subroutine

  ! All of `field` goes down and up at each step, though the host only exchanges its two edge rows,
  ! which are strided. The fix packs the edges on the device, and moves only those.
  integer(8) function halo(is_fixed) result(time)
    logical, intent(in) :: is_fixed
    integer, parameter :: n = 1536
    real(8), allocatable :: field(:, :), edges(:, :)
    integer :: step, i, j

    allocate(field(n, n), source=1d0)
    allocate(edges(n, 2), source=0d0)
    !$acc data copy(field) create(edges)
    time = now()
    do step = 1, 80
      !$acc parallel loop gang present(field)
      do j = 1, n
        !$acc loop vector
        do i = 2, n - 1
          field(i, j) = 0.99d0 * field(i, j) + 0.5d0
        end do
      end do
      if (is_fixed) then
        !$acc parallel loop present(field, edges)
        do j = 1, n
          edges(j, 1) = field(2, j)
          edges(j, 2) = field(n - 1, j)
        end do
        !$acc update self(edges)
        edges = edges(:, 2:1:-1)
        !$acc update device(edges)
        !$acc parallel loop present(field, edges)
        do j = 1, n
          field(1, j) = edges(j, 1)
          field(n, j) = edges(j, 2)
        end do
      else
        !$acc update self(field)
        field(1, :) = field(n - 1, :)
        field(n, :) = field(2, :)
        !$acc update device(field)
      end if
    end do
    time = now() - time
    !$acc end data
  end function

  ! The arrays are mapped once. Each launch uploads only libgomp's own arguments, which the user
  ! cannot change, so there is nothing to fix.
  integer(8) function launch_arguments() result(time)
    integer, parameter :: n = 100000
    real(8), allocatable :: position(:), speed(:), drag(:)
    integer :: step

    allocate(position(n), speed(n), drag(n), source=1d0)
    !$acc data copy(position) copyin(speed, drag)
    time = now()
    do step = 1, 2000
      call advance(position, speed, drag, size(position), dble(step))
    end do
    !$acc wait
    time = now() - time
    !$acc end data
  end function

  subroutine advance(x, v, damping, count, dt)
    integer :: count, i
    real(8) :: x(count), v(count), damping(count), dt
    !$acc parallel loop async
    do i = 1, count
      x(i) = x(i) + dt * v(i) * damping(i)
    end do
  end subroutine
end module

program savings_openacc
  use cases
  implicit none
  character(32) :: name, variants, word
  integer :: repeats, round, launches

  call get_command_argument(1, name)
  call get_command_argument(2, variants)
  call get_command_argument(3, word)
  repeats = 1
  if (word /= '') read (word, *) repeats
  if (variants /= 'slow' .and. variants /= 'fixed' .and. variants /= 'slow,fixed') call usage()

  ! The first launch starts the device, and loads all the kernels.
  launches = 0
  !$acc parallel num_gangs(1) copy(launches)
  launches = launches + 1
  !$acc end parallel

  do round = 1, repeats
    if (variants /= 'fixed') call time_once('slow')
    if (variants /= 'slow') call time_once('fixed')
  end do
contains
  subroutine time_once(variant)
    character(*), intent(in) :: variant
    integer(8) :: time
    select case (name)
    case ('ocean')
      time = ocean(variant == 'fixed')
    case ('halo')
      time = halo(variant == 'fixed')
    case ('launch_arguments')
      time = launch_arguments()
    case default
      call usage()
    end select
    print '(a, 1x, i0)', variant, time
  end subroutine

  subroutine usage()
    error stop 'usage: savings_openacc CASE slow|fixed|slow,fixed [REPEATS]'
  end subroutine
end program
