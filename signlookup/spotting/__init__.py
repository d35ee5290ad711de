"""Finding a sign: prepare the query, retrieve candidates, rank them."""
