"""This client runs `signlookup serve` and makes the requests that its page makes."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx


class Page:
    """The HTTP API of a running server. Every request must succeed."""

    def __init__(self, client: httpx.Client):
        self.client = client
        self.overview = self.get("overview").json()
        names = {video["id"]: video["name"] for video in self.overview["videos"]}
        self.people = {p["id"]: p | {"video": names[p["video"]]} for p in self.overview["people"]}

    def get(self, route, **parameters):
        response = self.client.get(route, params=parameters)
        assert response.is_success, response.text
        return response

    def post(self, route, **body):
        response = self.client.post(route, json=body)
        assert response.is_success, response.text
        return response.json()

    def person(self, video, signer):
        """Return the id of a signer's track in a video."""
        (found,) = (
            n for n, p in self.people.items() if (p["video"], p["signer"]) == (video, signer)
        )
        return found

    def hits(self, query, gloss, annotator, **options):
        """Return the list for an open query, with each hit's video, signer and track."""
        asked = {"query": query["id"], "gloss": gloss, "annotator": annotator}
        hits = self.post("search", **asked, **options)["hits"]
        for hit in hits:
            person = self.people[hit["person"]]
            hit.update(video=person["video"], signer=person["signer"], track=person["number"])
        return hits

    def judge(self, hit, annotator, gloss, accepted):
        """Accept or reject a hit, and keep its boundaries."""
        start, end = hit["proposed"]
        place = {"person": hit["person"], "proposed": (start, end), "start": start, "end": end}
        answer = {"gloss": gloss, "annotator": annotator, "accepted": accepted}
        self.post("verdicts", **place, **answer, score=hit.get("score"))


@contextmanager
def open_page():
    """Serve the index of the current folder on a free loopback port, and yield its `Page`."""
    command = [sys.executable, "-m", "signlookup_cli", "serve", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\S+", said)):
                line = server.stderr.readline()
                assert line, f"the server has stopped: {said}"
                said += line
            with httpx.Client(base_url=f"{address[0]}api/", timeout=120, trust_env=False) as client:
                yield Page(client)
        finally:
            server.terminate()
            server.communicate()
