"""This package finds a sign in a corpus: it retrieves candidates, scores and reranks them."""
