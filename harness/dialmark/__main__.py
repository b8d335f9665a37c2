from dialmark.cli.main import main

main(prog_name="bench")
