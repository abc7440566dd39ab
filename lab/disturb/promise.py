"""Which row of the promise a result falls under."""

from disturb.disturbance import Disturbance, Trait
from disturb.laws import Row


def row_of(together: list[Disturbance], has_mark: bool) -> Row:
    traits = together[0].traits
    if len(together) > 1 or Trait.SEVERAL in traits:
        return Row.BEYOND
    if Trait.ORDINARY in traits:
        return Row.UNDISTURBED
    return Row.ONE_FAULT if has_mark or Trait.LOGS in traits else Row.BEYOND


def must_be_sure(together: list[Disturbance], row: Row) -> bool:
    """Other rounds count only as a share. With the cable out a call must fail, and a log line may be the command's."""
    return row is not Row.BEYOND and bool(together[0].traits & (Trait.ORDINARY | Trait.CALM))
