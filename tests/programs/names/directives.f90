! OpenACC in Fortran. tests/support/directives.py says what each row must be.
module fields
  implicit none
  real, allocatable :: depth(:, :)
  real :: weights(100)
  type grid_t
    real, allocatable :: rho(:, :), energy(:)
  end type
contains
  ! Its dummies have the names of the caller's other arrays.
  subroutine refresh(b, a, n)
    integer :: n
    real :: b(:), a(n)
    !$acc update device(b, a)
  end subroutine

  subroutine smooth(from, to, n)
    integer :: n, i
    real :: from(n), to(n)
    !$acc parallel loop copyout(to)
    do i = 1, n
      to(i) = 2 * from(i)
    end do
  end subroutine
end module

program directives
  use fields
  implicit none
  real, allocatable :: a(:), b(:), c(:, :), coarse(:), fine(:)
  real :: left(10), right(20)
  type(grid_t) :: grid
  integer :: i

  allocate(a(100001), b(100002), c(5, 11), depth(300, 301), coarse(50001), fine(50001))
  allocate(grid%rho(200, 201), grid%energy(30001))
  a = 1; b = 2; c = 3; depth = 4; left = 5; right = 6; weights = 7; coarse = 8
  grid%rho = 9; grid%energy = 10

  !$acc enter data copyin(a, b, c)
  !$acc enter data copyin(grid)
  !$acc enter data copyin(grid%rho, &  ! sorted by GCC
  !$acc&  grid%energy)
  call refresh(a, b, 50000)
  call smooth(coarse, fine, 50001)

  !$acc data copy(left, right) copyin(depth, weights)
  !$acc parallel loop present(a)
  do i = 1, 10
    left(i) = a(i) + right(i) + depth(i, 1) + weights(i)
  end do
  !$acc update self(depth(:, 3:4), grid%energy) async(1)
  !$acc wait
  !$acc end data

  !$acc exit data copyout(grid%rho) delete(grid%energy)
  !$acc exit data copyout(c) delete(a, b)
end program
