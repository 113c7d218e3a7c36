"""ComplEx embeddings of a small knowledge graph."""

import toy
from ampligraph.latent_features import ComplEx

triples = toy.WORDS[:, :3].astype(str)
model = ComplEx(k=4, epochs=3, batches_count=2, seed=0, optimizer_params={"lr": 0.01})
model.fit(triples)
toy.report(model.predict(triples[:4]))
