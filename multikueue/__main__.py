from multikueue.cli.main import main

main()
