"""C that stands in for the functions marked `@twinned`. Each module calls the file of its name under c/.

A twin is named after the function that it stands in for, and relies on the checks that have come before that.
"""

from . import arrays as arrays
from . import boxes as boxes
from . import crops as crops
from . import examples as examples
from . import fractional_pooling as fractional_pooling
from . import images as images
from . import jpeg as jpeg
from . import linalg as linalg
from . import png as png
from . import rejection as rejection
from . import sparse as sparse
from . import special as special
from . import texts as texts
