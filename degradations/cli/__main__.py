"""`python -m degradations.cli`."""

from degradations.cli import main

if __name__ == "__main__":
    main(prog_name="degrade")
