c     Fixed form, with OpenACC or OpenMP. tests/support/directives.py
c     says what each row must be.
      program fixed
      real first(20001), second(20002), third(20003)
      first = 1
      second = 2
c$acc data copyin(first,
c     A comment may come between a directive's lines.
*$acc+ second) copyout(th
!$acc1ird)
c$omp target data map(to: first,                                        00000110
c     A comment may come between a directive's lines.
*$omp& second) map(from: th
C$OMP1ird)
      call report(third)
c$omp end target data
c$acc end data
      end

      subroutine report(values)
      real values(20003)
*$acc0update self(values(1:10000))
*$omp0target update from(values(1:10000))
      end
