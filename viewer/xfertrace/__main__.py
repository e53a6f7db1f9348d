from xfertrace.entry_point import main

main()
