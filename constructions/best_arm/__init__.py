"""Best-arm identification: Bernoulli instances, and the divergences that measure them."""
