from whyso.app.cli import main

main()
