! A solver that puts its arrays on the device anew for every step. `ocean fixed` keeps them there.
module state
  implicit none
  integer, parameter :: nx = 128, ny = 128, nz = 32, steps = 1000
  real, allocatable :: temperature(:, :, :), salinity(:, :, :)
  real, allocatable :: depth(:, :), wind_u(:, :), wind_v(:, :), heat_flux(:, :), rain(:, :), ice(:, :)
contains
  subroutine mix()
    integer :: i, j, k
    !$acc parallel loop collapse(3) default(present)
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          temperature(i, j, k) = temperature(i, j, k) + salinity(i, j, (k + 3) / 4) * &
            (heat_flux(i, j) + wind_u(i, j) * wind_v(i, j) - rain(i, j) - ice(i, j)) / depth(i, j)
        end do
      end do
    end do
  end subroutine

  subroutine send_halo()
    integer :: k
    do k = 1, nz
      !$acc update device(temperature(:, 1, k))
    end do
  end subroutine

  subroutine step_with_fresh_arrays()
    !$acc enter data copyin(temperature, salinity, depth, wind_u, wind_v, heat_flux, rain, ice)
    call send_halo()
    call mix()
    !$acc exit data copyout(temperature) delete(salinity, depth, wind_u, wind_v, heat_flux, rain, ice)
  end subroutine

  subroutine step_with_kept_arrays()
    !$acc update device(temperature, salinity, depth, wind_u, wind_v, heat_flux, rain, ice)
    call send_halo()
    call mix()
    !$acc update self(temperature)
  end subroutine
end module

program ocean
  use state
  implicit none
  integer :: step
  integer(8) :: start, finish
  logical :: is_fixed

  is_fixed = command_argument_count() > 0
  allocate(temperature(nx, ny, nz), source=10.0)
  allocate(salinity(nx, ny, nz / 4), source=0.035)
  allocate(depth(nx, ny), wind_u(nx, ny), wind_v(nx, ny), heat_flux(nx, ny), source=2.0)
  allocate(rain(nx, ny), ice(nx, ny), source=0.5)
  call step_with_fresh_arrays()

  call system_clock(start)
  !$acc data create(temperature, salinity, depth, wind_u, wind_v, heat_flux, rain, ice) if(is_fixed)
  do step = 1, steps
    heat_flux = heat_flux + 0.01
    if (is_fixed) then
      call step_with_kept_arrays()
    else
      call step_with_fresh_arrays()
    end if
  end do
  !$acc end data
  call system_clock(finish)
  print '(i0)', finish - start
end program
