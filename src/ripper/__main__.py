from ripper.cli import main

main()
