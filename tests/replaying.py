"""Shows that an attack depends on its answers alone, by giving it the same ones twice."""


class Tape:
    """Keeps a service's answers, then gives them back to the same queries in the same order."""

    def __init__(self):
        self.log = []

    def record(self, query, ask):
        self.log.append((query, ask()))
        return self.log[-1][1]

    def replay(self, query, _):
        asked, answers = self.log.pop(0)
        assert query == asked
        return answers
