"""From ids to learned vectors: the embedding layers and look-ups of `contrib.layers`."""

from __future__ import annotations

from gpugraph.addons.slim.variables import model_variable
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks import embeddings
from gpugraph.networks.types import EmbeddingTable, ScopeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.gathering import gather, gather_nd
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.partitions import unique
from gpugraph.ops.array.selecting import where
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import not_equal
from gpugraph.ops.math.reductions import reduce_mean, reduce_prod
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import Reuse, variable_scope


def embedding_lookup_unique(
    params: EmbeddingTable,
    ids: Operand,
    partition_strategy: str = "mod",
    name: str | None = None,
) -> Tensor:
    """`embedding_lookup`, which reads each row only once."""
    with name_scope(name, "EmbeddingLookupUnique", [ids]):
        ids = convert_to_tensor(ids)
        sizes = shapes.shape(ids)
        distinct, places = unique(shapes.reshape(ids, reduce_prod(sizes, keepdims=True)))
        rows = embeddings.embedding_lookup(params, distinct, partition_strategy)
        found = gather(rows, places)
        found = shapes.reshape(found, concat([sizes, shapes.shape(rows)[1:]], 0))
        found.set_shape(ids.shape.concatenate(rows.shape[1:]))
        return found


def safe_embedding_lookup_sparse(
    embedding_weights: EmbeddingTable,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str | None = None,
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Operand | None = None,
) -> Tensor:
    """`tf.nn.safe_embedding_lookup_sparse`. No `combiner` stands for "mean"."""
    return embeddings.safe_embedding_lookup_sparse(
        embedding_weights,
        sparse_ids,
        sparse_weights,
        combiner or "mean",
        default_id,
        name,
        partition_strategy,
        max_norm,
    )


def embed_sequence(
    ids: Operand,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    reuse: Reuse = None,
) -> Tensor:
    """A learned vector for each id. With `unique`, each is read only once."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError(
            f"A new embedding needs vocab_size and embed_dim, which are {vocab_size} and {embed_dim}. "
            "Give both, or set reuse."
        )
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        shape = None if None in (vocab_size, embed_dim) else [vocab_size, embed_dim]
        table = model_variable(
            "embeddings", shape, initializer=initializer, regularizer=regularizer, trainable=trainable
        )
        return embedding_lookup_unique(table, ids) if unique else embeddings.embedding_lookup(table, ids)


def bow_encoder(
    ids: Operand | SparseTensor,
    vocab_size: int,
    embed_dim: int,
    sparse_lookup: bool = True,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    reuse: Reuse = None,
) -> Tensor:
    """The mean of the learned vectors of each row of ids. With `sparse_lookup`, a dense row's zeros are padding."""
    if not (vocab_size and embed_dim):
        raise ValueError(f"The embedding needs vocab_size and embed_dim, which are {vocab_size} and {embed_dim}.")
    with variable_scope(scope, "bow_encoder", [ids], reuse=reuse):
        table = model_variable(
            "embeddings", [vocab_size, embed_dim], initializer=initializer, regularizer=regularizer, trainable=trainable
        )
        if not isinstance(ids, SparseTensor):
            if not sparse_lookup:
                return reduce_mean(embeddings.embedding_lookup(table, ids), 1)
            ids = _without_zeros(convert_to_tensor(ids))
        elif not sparse_lookup:
            raise TypeError("Sparse ids need sparse_lookup=True.")
        return safe_embedding_lookup_sparse([table], ids, default_id=0)


def _without_zeros(ids: Tensor) -> SparseTensor:
    with name_scope("DenseToSparseTensor"):
        indices = where(not_equal(ids, cast(0, ids.dtype.base_dtype, name="ignore_value")), name="indices")
        values = gather_nd(ids, indices, name="values")
        return SparseTensor(indices, values, shapes.shape(ids, out_type=dtypes.int64, name="dense_shape"))
