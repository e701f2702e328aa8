"""Why a proof does not go through."""


class Failure(Exception):
    """A path that breaks the claim that EL2 is safe, or that the prover cannot follow."""


class Leak(Failure):
    """A path that breaks the claim about the world switch."""
