"""The ops, one family a file: definition, builder, shape rule and gradient together. Importing this defines them."""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
