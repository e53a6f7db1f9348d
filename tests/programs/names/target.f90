! OpenMP in Fortran. tests/support/directives.py says what each row must be.
module fields
  implicit none
  type grid_t
    real, pointer :: rho(:), energy(:)
  end type
  real, allocatable :: depth(:, :)
contains
  subroutine smooth(from, to, n)
    integer :: n, i
    real :: from(n), to(n)
    !$omp target teams distribute parallel do map(to: from) map(from: to)
    do i = 1, n
      to(i) = from(i)
    end do
  end subroutine

  subroutine refresh(values)
    real :: values(:)
    !$omp target update to(values)
  end subroutine
end module

program offload
  use fields
  implicit none
  real, allocatable :: a(:), b(:), c(:), coarse(:), fine(:), unlisted(:)
  real :: left(100), right(200), total
  type(grid_t) :: grid
  integer :: i

  allocate(a(100001), b(100002), c(55), coarse(50001), fine(50001), unlisted(20001), source=1.0)
  allocate(depth(300, 301), source=1.0)
  allocate(grid%rho(40200), grid%energy(30001), source=1.0)
  left = 1
  right = 2

  !$omp target enter data map(alloc: b) map(to: a, c) &
  !$omp map(to: depth)
  !$omp target data map(to: grid%energy) map(tofrom: grid%rho)
  !$omp end target data
  !$omp target update to(b(1:50000)) from(depth(:, 2:3))
  call refresh(a)
  call smooth(coarse, fine, 50001)

  total = 0
  !$omp target data map(tofrom: left, right)
  !$omp target
  !$omp teams distribute parallel do reduction(+: total)
  do i = 1, 100
    total = total + left(i) + right(i) + unlisted(i) + a(i)
  end do
  !$omp end target
  !$omp end target data

  !$omp target exit data map(from: c) map(delete: a, b) nowait
  !$omp taskwait
end program
