"""The kinds of device. `base.Backend` is all that the rest knows of them."""
