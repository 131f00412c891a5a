"""What is special about the example shop: it tells its stock in words."""

import re

from ripper import Context, Dispatcher, State, node


@node("shop:count-stock", ports=("success", "error"))
def count_stock(state: State, context: Context) -> str:
    """Turn "3 in stock" and "Sold out" into numbers."""
    words = state.output["stock"] or ""
    if words == "Sold out":
        state.output["stock"] = 0
    elif found := re.fullmatch(r"(\d+) in stock", words):
        state.output["stock"] = int(found[1])
    else:
        return context.fail(f"cannot read the stock from {words!r}", kind="invalid")
    return "success"


def register(dispatcher: Dispatcher) -> None:
    dispatcher.register_node(count_stock)
