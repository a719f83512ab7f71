import gc
import sys


def main() -> None:
    gc.disable()  # Imports make many objects and little garbage. It is enabled again when the command begins.
    # The imports below take a few tenths of a second, in which a server may already be sent a signal.
    if sys.argv[1:2] == ["serve"]:
        from tokenserve.serving.process.signals import guard_start

        guard_start()
    from tokenserve.cli import main as commands

    commands.main()


if __name__ == "__main__":
    main()
