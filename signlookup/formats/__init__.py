"""This package reads and writes files: tables, subtitles, ELAN documents, clips and hits."""
