from whygrad.cli.main import main

main()
