/* srmgap: says whether a camera's frame was forged, and where. The model is inside the library.
 *
 * No function prints or aborts. Give each detector, and each alarm, to one thread at a time.
 */
#ifndef SRMGAP_H
#define SRMGAP_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct srmgap srmgap;
typedef struct srmgap_alarm srmgap_alarm;

/* Formats. Every sample is one byte. YUV needs an even width, and with planes an even height. */
enum {
    SRMGAP_BGR,
    SRMGAP_RGB,
    SRMGAP_BGRX, /* the fourth byte is not read */
    SRMGAP_RGBX,
    SRMGAP_GRAY,
    SRMGAP_NV12, /* planes: Y, then U and V interleaved */
    SRMGAP_NV21, /* planes: Y, then V and U interleaved */
    SRMGAP_I420, /* planes: Y, U, V */
    SRMGAP_YUYV,
    SRMGAP_UYVY,
    /* Add these to a YUV format that is not limited-range BT.601: SRMGAP_NV12 | SRMGAP_BT709. */
    SRMGAP_BT709 = 0x100,
    SRMGAP_FULL_RANGE = 0x200
};

/* Statuses. srmgap_message puts them in words. */
enum {
    SRMGAP_OK,
    SRMGAP_ERROR_NULL,
    SRMGAP_ERROR_FORMAT,
    SRMGAP_ERROR_SIZE,
    SRMGAP_ERROR_ODD_SIZE,
    SRMGAP_ERROR_PITCH,
    SRMGAP_ERROR_MASK_SIZE,
    SRMGAP_ERROR_ALL_IGNORED,
    SRMGAP_ERROR_THRESHOLD,
    SRMGAP_ERROR_MEMORY,
    SRMGAP_ERROR_NOT_FINITE
};

typedef enum {
    SRMGAP_NOT_JUDGED,  /* after an error */
    SRMGAP_NO_EVIDENCE, /* of tampering, which does not mean authentic */
    SRMGAP_TAMPERED,
    SRMGAP_INCONCLUSIVE /* the frame shows nothing that could be judged */
} srmgap_verdict;

typedef struct {
    int left, top, right, bottom; /* in pixels; the last two are exclusive */
} srmgap_box;

typedef struct {
    srmgap_verdict verdict;
    double score, threshold; /* from 0 to 1; a score over the threshold is tampered */
    const char *reason;      /* if inconclusive: "blank", "saturated" or "blurred"; else NULL */
    srmgap_box box;          /* the strongest region, even under the threshold; 0s if inconclusive */
    /* A logit for each cell of 16 x 16 pixels, row by row; minus infinity where ignored.
     * They are the detector's, and last until it judges again or is closed. */
    const float *logits;
    int rows, columns;
} srmgap_result;

/* `threads` counts the caller's: from 1 to 64, or 0 for the processors, up to 8. Gives NULL, with
 * errno EDOM if the library fails its own proof, EINVAL for `threads`, or else ENOMEM. */
srmgap *srmgap_open(int threads);

/* Takes NULL too. */
void srmgap_close(srmgap *detector);

/* Judges a frame that lies in one buffer. `pitch` is the bytes from one row to the next. Planes
 * follow each other with no gap, and I420's U and V have half the pitch. Gives a status. */
int srmgap_judge(srmgap *detector, const void *pixels, int width, int height, ptrdiff_t pitch,
                 int format, srmgap_result *result);

/* The same, with an address and a pitch for each of the format's planes. */
int srmgap_judge_planes(srmgap *detector, const void *const planes[], const ptrdiff_t pitches[],
                        int width, int height, int format, srmgap_result *result);

/* Leaves out of later frames whatever is near a byte of the mask that is not 0. Those frames must
 * have the mask's size. The mask is not kept, and NULL takes it away. An error changes nothing. */
int srmgap_ignore(srmgap *detector, const void *mask, int width, int height, ptrdiff_t pitch);

/* From 0 to 1, in place of the model's threshold for frames. */
int srmgap_set_threshold(srmgap *detector, double threshold);

/* These strings last as long as the program. */
const char *srmgap_message(int status);
const char *srmgap_verdict_name(srmgap_verdict verdict);
const char *srmgap_model(void);           /* the SHA-256 of the model file */
const char *srmgap_instruction_set(void); /* "avx512", "avx2", "sse2" or "neon" */

typedef enum { SRMGAP_ALARM_NO_CHANGE, SRMGAP_ALARM_START, SRMGAP_ALARM_END } srmgap_alarm_event;

/* An alarm for one camera. It starts when `hits` of the last `window` frames are tampered, and ends
 * after `clear` frames in a row with no evidence. A 0 stands for the default: 5, 8 and 15. Gives
 * NULL, with errno EINVAL unless 1 <= hits <= window and clear >= 1, or else ENOMEM. */
srmgap_alarm *srmgap_alarm_open(int hits, int window, int clear);

/* Takes the next frame's result. One that is inconclusive, not judged or NULL never clears it. */
srmgap_alarm_event srmgap_alarm_update(srmgap_alarm *alarm, const srmgap_result *result);

/* Takes NULL too. */
void srmgap_alarm_close(srmgap_alarm *alarm);

#ifdef __cplusplus
}
#endif

#endif
