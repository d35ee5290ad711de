"""This module builds FFmpeg filters that bring oddly tagged and HDR pictures to normal colours.

Tags are numbers from ITU-T H.273.
"""

import av

Steps = list[tuple[str, str]]
"""A filter chain is a list of filters' names, each with its arguments."""

# FFmpeg's scaler refuses a picture with any other tag, even one that it would not use.
_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_TRANSFERS = {1, 2, *range(4, 9), *range(11, 19)}
_PRIMARIES = {1, 2, *range(4, 13), 22}
_YCGCO, _BT2020_MATRICES, _BT2020 = 8, range(10, 15), 9

# Light from a signal in register 0, with 1 for HDR's white of 203 nits (ITU-R BT.2100, BT.2408).
_PQ = "st(0,pow(ld(0),1/78.84375));pow(max(ld(0)-0.8359375,0)/(18.8515625-18.6875*ld(0)),6.277395)"
_HLG = "if(lt(ld(0),0.5),ld(0)*ld(0)/3,(exp((ld(0)-0.55991073)/0.17883277)+0.28466892)/12)"
_LIGHT = {16: f"({_PQ})*10000/203", 18: f"pow({_HLG},1.2)*1000/203"}
# Light up to the knee, which includes skin, is kept. The rest is squeezed in under white.
_KNEE = 0.75
_ROLL_OFF = f"if(lt(ld(0),{_KNEE}),ld(0),1-{(1 - _KNEE) ** 2}/(ld(0)+{1 - 2 * _KNEE}))"
_BT2020_TO_BT709 = (
    "rr=1.66:rg=-0.587:rb=-0.073:gr=-0.125:gg=1.133:gb=-0.008:br=-0.018:bg=-0.101:bb=1.119"
)
# HLG's power of 1.2 is meant for luminance. On each channel it also adds that much saturation.
_HLG_SATURATION = (
    "rr=0.8688:rg=0.1192:rb=0.012:gr=0.0354:gg=0.9526:gb=0.012:br=0.0354:bg=0.1192:bb=0.8454"
)


def tags(frame: av.VideoFrame) -> tuple[int, int, int]:
    """Give a picture's colour matrix, transfer function and primaries."""
    return frame.colorspace, frame.color_trc, frame.color_primaries


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in _LIGHT


def before_scaling(frame: av.VideoFrame) -> Steps:
    """List the filters that make a picture acceptable to FFmpeg's scaler.

    Log footage stays flat, as in a player.
    """
    matrix, transfer, primaries = tags(frame)
    if matrix in _MATRICES and transfer in _TRANSFERS and primaries in _PRIMARIES:
        return []
    plain = "color_trc=bt709:color_primaries=bt709"
    if matrix not in _MATRICES:
        plain += ":colorspace=" + ("bt2020nc" if matrix in _BT2020_MATRICES else "bt709")
    steps = [("setparams", plain)]
    if matrix == _YCGCO:
        span = "pc" if frame.color_range == 2 else "tv"
        steps += [
            # The next filter needs even sides.
            ("scale", f"ceil(iw/2)*2:ceil(ih/2)*2:out_color_matrix=bt709:out_range={span}"),
            ("colorspace", f"all=bt709:ispace=ycgco:irange={span}:range={span}"),
        ]
    return steps


def after_scaling(frame: av.VideoFrame) -> Steps:
    """List the filters that tone-map HDR. The curve is fixed, so no picture depends on another."""
    if not is_hdr(frame):
        return []
    steps = [("format", "rgb48le"), _curve(f"st(0,{_LIGHT[frame.color_trc]});{_ROLL_OFF}")]
    if frame.color_primaries in (_BT2020, 2):  # 2 is unspecified
        steps.append(("colorchannelmixer", _BT2020_TO_BT709))
    steps.append(_curve("pow(ld(0),1/2.4)"))
    return [*steps, ("colorchannelmixer", _HLG_SATURATION)] if frame.color_trc == 18 else steps


def _curve(expression: str) -> tuple[str, str]:
    """Make a look-up filter for each 16-bit channel, from an expression that maps 0..1 to 0..1."""
    scaled = f"st(0,val/65535);65535*({expression})"
    return "lutrgb", f"r={scaled}:g={scaled}:b={scaled}"
