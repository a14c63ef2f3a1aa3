"""`python -m villus`, the same as the `villus` command."""

from villus.cli import main

if __name__ == "__main__":
    main()
