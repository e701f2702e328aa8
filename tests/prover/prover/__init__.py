"""Proves claims about the runtime's release binary by symbolic execution. See docs/proofs.md."""
