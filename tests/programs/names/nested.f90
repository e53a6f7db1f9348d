! Components of components in OpenACC. tests/support/directives.py says what each row must be.
module chunks
  implicit none
  type field_t
    real, allocatable :: density(:), energy(:), pressure(:)
  end type
  type tile_t
    type(field_t) :: field
  end type
  type chunk_t
    type(tile_t), allocatable :: tiles(:)
    type(field_t) :: halo
  end type
  type(chunk_t) :: chunk
end module

program nested
  use chunks
  implicit none
  allocate(chunk%tiles(1))
  allocate(chunk%tiles(1)%field%density(40001), chunk%tiles(1)%field%energy(30001), source=1.0)
  allocate(chunk%tiles(1)%field%pressure(20001), source=1.0)
  allocate(chunk%halo%density(14001), chunk%halo%energy(13001), source=1.0)

  ! The clauses are not in the order of the type's components. GCC sorts those of `halo`, and
  ! leaves those of the array's element.
  !$acc data copyin(chunk%tiles(1)%field%pressure) &
  !$acc copyin(chunk%halo%energy, chunk%halo%density) &
  !$acc copyin(chunk%tiles(1)%field%density) &
  !$acc copyin(chunk%tiles(1)%field%energy)

  !$acc update self(chunk%tiles(1)%field%energy, chunk%tiles(1)%field%density)

  !$acc end data
end program
