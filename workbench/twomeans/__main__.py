from twomeans.cli import main

main()
