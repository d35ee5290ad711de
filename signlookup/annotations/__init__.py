"""This package holds what people have said about the footage, and the tokens that it gives."""
