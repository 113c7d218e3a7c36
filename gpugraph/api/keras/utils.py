"""`tf.keras.utils`."""

from gpugraph.addons.keras.utils import (
    Sequence as Sequence, get_file as get_file, normalize as normalize, to_categorical as to_categorical,
)
from gpugraph.api import _namespaces
from gpugraph.networks.layers.identifiers import (
    CustomObjectScope as CustomObjectScope, custom_object_scope as custom_object_scope,
    deserialize_keras_object as deserialize_keras_object, get_custom_objects as get_custom_objects,
    serialize_keras_object as serialize_keras_object,
)

_namespaces.complete(__name__)
