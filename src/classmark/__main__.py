from classmark.cli.app import main

main()
