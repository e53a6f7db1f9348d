from xfertrace.cli import main

main()
