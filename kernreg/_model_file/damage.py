"""What is wrong with a file or a model. `save` and `load` add which file, and the way out."""


class Damage(Exception):
    """The file breaks the format."""


class TooLarge(Exception):
    """A size is beyond a limit."""


class Unsavable(Exception):
    """The format has no place for part of the model. The message gives the way out."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Damage(fault)


def require_within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise TooLarge(f"{what} is {size:,}, and the limit is {limit:,}")
