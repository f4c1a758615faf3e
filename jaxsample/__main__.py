from jaxsample.cli import main

main()
