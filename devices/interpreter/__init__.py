"""The interpreter, and the state that a placed Program runs on."""
