"""The finished share of a run whose amount of work may change on the way."""


class Progress:
    """The share never goes back. Work that turns up slows it down, so that it never ends early."""

    def __init__(self, seconds: float) -> None:
        self.share, self.seconds_left = 0.0, seconds  # estimated, on one core

    def expect(self, seconds: float) -> None:
        """So much more work, or less."""
        self.seconds_left = max(0, self.seconds_left + seconds)

    def advance(self, seconds: float) -> None:
        done = seconds / self.seconds_left if seconds < self.seconds_left else 1
        self.share = min(self.share + (1 - self.share) * done, 0.999)
        self.expect(-seconds)
