"""Plays a pipeline, and prints the element's records: gstreamer_player.py PIPELINE [OPTION]

--crop: its `sink` says that it can crop, as a display does, so padded buffers are sent to it.
--silence: its `gate` closes after the first verdict, and it stops at the first alarm.
"""

import ctypes
import json
import sys

from srmgap.gstreamer_element import Element, Gst
from srmgap.sources import connections, gstreamer
from srmgap.verdict import alarm

video = gstreamer.bindings()[1]
CROP = video.video_crop_meta_api_get_type()
Gst.Element.register(None, "srmgap", Gst.Rank.NONE, Element)
pipeline, cropped = Gst.parse_launch(sys.argv[1]), []


def offer_to_crop(pad, probe):
    if probe.type & Gst.PadProbeType.BUFFER:
        cropped.append(bool(probe.get_buffer().get_meta(CROP)))
    elif probe.get_query().type == Gst.QueryType.ALLOCATION:
        # Through C, since a query that PyGObject holds cannot be written to.
        add = ctypes.CDLL("libgstreamer-1.0.so.0").gst_query_add_allocation_meta
        for api in (video.video_meta_api_get_type(), CROP):
            add(ctypes.c_void_p(probe.data), ctypes.c_size_t(hash(api)), None)
        return Gst.PadProbeReturn.HANDLED
    return Gst.PadProbeReturn.OK


if "--crop" in sys.argv:
    kinds = Gst.PadProbeType.QUERY_DOWNSTREAM | Gst.PadProbeType.BUFFER
    pipeline.get_by_name("sink").get_static_pad("sink").add_probe(kinds, offer_to_crop)
connections.STALL_SECONDS = alarm.LOST_SECONDS = 0.5
pipeline.set_state(Gst.State.PLAYING)
wanted = Gst.MessageType.ELEMENT | Gst.MessageType.ERROR
while message := pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, wanted):
    assert message.type != Gst.MessageType.ERROR, message.parse_error()
    print(message.get_structure().get_string("record"))
    if message.has_name("srmgap-end"):
        break
    if message.has_name("srmgap-alarm"):
        pipeline.set_state(Gst.State.READY)
    elif "--silence" in sys.argv:
        pipeline.get_by_name("gate").set_property("drop", True)
pipeline.set_state(Gst.State.NULL)
if "--crop" in sys.argv:
    print(json.dumps({"buffers with a crop": sum(cropped)}))
