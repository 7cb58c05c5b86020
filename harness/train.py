"""`run.py train`: the training command, which can also take the demo model."""

from ..demo import loader
from ..host import train_command


def main() -> None:
    train_command.main(loader.load)
