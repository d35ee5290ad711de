"""Videos with subtitle streams inside them."""

import io
from contextlib import ExitStack
from fractions import Fraction

import av


def with_subtitles(video, path, streams, delay=0.0):
    """Copy `video` to `path` with a stream for each language's SRT text, all `delay` s late."""
    with ExitStack() as stack:
        source = stack.enter_context(av.open(str(video)))
        output = stack.enter_context(av.open(str(path), "w"))
        picture = output.add_stream_from_template(source.streams.video[0])
        packets = [(p, picture) for p in source.demux(video=0) if p.size]
        for language, text in streams.items():
            cues = stack.enter_context(av.open(io.BytesIO(text.encode()), format="srt"))
            own = [packet for packet in cues.demux() if packet.size]
            if path.suffix == ".mp4":
                stream, own = output.add_mux_stream("mov_text"), list(map(_timed_text, own))
                stream.time_base = Fraction(1, 1000)
            else:
                stream = output.add_stream_from_template(cues.streams[0])
            stream.metadata["language"] = language
            packets += [(packet, stream) for packet in own]
        for packet, stream in sorted(packets, key=lambda pair: pair[0].dts * pair[0].time_base):
            late = round(delay / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + late, packet.dts + late, stream
            output.mux(packet)
    return path


def _timed_text(cue):
    """MP4 keeps each text after its length."""
    packet = av.Packet(cue.size.to_bytes(2) + bytes(cue))
    packet.pts = packet.dts = cue.pts
    packet.duration, packet.time_base = cue.duration, cue.time_base
    return packet
