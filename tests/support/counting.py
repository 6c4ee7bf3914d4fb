def calls_of(monkeypatch, owner, name):
    """A list that gets the arguments of each call from now on."""
    calls, real = [], getattr(owner, name)

    def counted(*arguments, **keywords):
        calls.append(arguments)
        return real(*arguments, **keywords)

    monkeypatch.setattr(owner, name, counted)
    return calls
