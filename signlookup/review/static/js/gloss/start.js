// How much of each video is glossed, on the start page.
