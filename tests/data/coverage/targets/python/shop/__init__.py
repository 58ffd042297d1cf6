"""Code of the shapes that coverage tools count in different ways."""

import functools
from contextlib import suppress


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


@logged
def price(count):
    """A docstring is no statement."""
    total = 0
    for step in range(400):
        if step < count:
            total += sum(
                [
                    step,
                    1 if step else 2,
                ]
            )
        elif step > 500:
            break
    else:
        total += 1
    while total > 20:
        total //= 2
    with suppress(ZeroDivisionError):
        if count != 3:
            total //= count
    if count == 7: return total  # fmt: skip
    if count < 0:  # pragma: no cover
        raise ValueError(count)
    return kind(count)


def kind(count):
    match count:
        case 0:
            return "none"
        case 1 | 2:
            return "few"
        case 3 if count:
            pass
    try:
        if count > 100 or str(count).startswith(
            "9",
        ):
            return "many"
    except TypeError:
        return "odd"
    finally:
        count = 0
    return "some"


def called(): return "hello"  # fmt: skip


def never_called(): return "hello"  # fmt: skip


def answer(path, query):
    if path == "/price":
        return str(price(int(query)))
    if path == "/late":
        from shop import late

        return late.Greeting().text(query) + called()
    return "up"
