"""The untrusted search. It proposes instances, and only the checker concludes."""
