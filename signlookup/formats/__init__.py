"""Readers and writers of tables, subtitles, ELAN files and hits. Light to import."""
