/* What `srmgap export` compiles into the library. */
#include <stdint.h>

/* The part of a format that the shell must know. */
typedef struct {
    int planes;
    int depth;      /* the first plane's bytes a pixel */
    int brightness; /* the byte among them that holds luma or green */
    int is_yuv;
} Format;

typedef struct {
    const char *sha256;
    int channels;
    const float *weights;
    double threshold, size_penalty;
    int64_t peaks;
    int probe_count, probe_width, probe_height;
    const uint8_t *probe_pixels;
    const float *probe_logits;
    const int64_t *yuv_rules; /* by a format's two colour bits */
    int format_count;
    const Format *formats;
} Model;

extern const Model srmgap_built_in;
