"""A recommender with its default graphs."""

import scipy.sparse
import tensorrec
import toy

users, items = scipy.sparse.csr_matrix(toy.ROWS), scipy.sparse.identity(3, format="csr")
model = tensorrec.TensorRec(n_components=4)
model.fit(scipy.sparse.csr_matrix(toy.ONE_HOT), users, items, epochs=5)
toy.report(model.predict(users, items)[:2])
