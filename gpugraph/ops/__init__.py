"""The ops, one family a file: definition, builder, shape rule and gradient together. Importing this defines them."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
