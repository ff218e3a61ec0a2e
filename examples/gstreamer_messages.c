/* Print what the srmgap element reports in a pipeline:
 *
 *   cc gstreamer_messages.c -o watch $(pkg-config --cflags --libs gstreamer-1.0)
 *   ./watch 'v4l2src ! videoconvert ! srmgap ! fakesink'
 */
#include <gst/gst.h>

static void report(const GstStructure *fields) {
    gint frame = 0, frames = 0;
    gdouble score = 0;
    gst_structure_get_int(fields, "frame", &frame);
    gst_structure_get_double(fields, "score", &score);
    if (gst_structure_has_name(fields, "srmgap-verdict")) {
        g_print("frame %d: %s (%.3f)\n", frame, gst_structure_get_string(fields, "verdict"), score);
    } else if (gst_structure_has_name(fields, "srmgap-alarm")) {
        g_print("frame %d: %s (%s)\n", frame, gst_structure_get_string(fields, "event"),
                gst_structure_get_string(fields, "cause"));
    } else if (gst_structure_has_name(fields, "srmgap-end")) {
        gst_structure_get_int(fields, "frames", &frames);
        g_print("%d frames judged: %s\n", frames, gst_structure_get_string(fields, "ending"));
    }
}

int main(int argc, char **argv) {
    GError *error = NULL;
    gst_init(&argc, &argv);
    GstElement *pipeline = argc == 2 ? gst_parse_launch(argv[1], &error) : NULL;
    if (!pipeline || error) {
        g_printerr("%s\n", error ? error->message : "usage: watch PIPELINE");
        return 2;
    }
    GstBus *bus = gst_element_get_bus(pipeline);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    GstMessage *message;
    GstMessageType wanted = GST_MESSAGE_ELEMENT | GST_MESSAGE_EOS | GST_MESSAGE_ERROR;
    while ((message = gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, wanted)) &&
           GST_MESSAGE_TYPE(message) == GST_MESSAGE_ELEMENT) {
        report(gst_message_get_structure(message));
        gst_message_unref(message);
    }
    if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
        gst_message_parse_error(message, &error, NULL);
        g_printerr("%s\n", error->message);
    }
    gst_message_unref(message);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(bus);
    gst_object_unref(pipeline);
    return error != NULL;
}
