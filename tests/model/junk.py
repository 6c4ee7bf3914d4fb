"""Every way to put a value of the wrong shape into one field of a document."""

JUNK = [None, True, -1, 1.5, "", "x y", [], [None], {}, {"a": {}}]


def spoiled(value, junk):
    """Copies of `value`, each with `junk` in place of one of the values inside it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from (value | {name: each} for each in (junk, *spoiled(inner, junk)))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            for each in (junk, *spoiled(inner, junk)):
                yield [*value[:index], each, *value[index + 1 :]]
