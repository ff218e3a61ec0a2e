/* Judges raw NV12 frames from standard input.
 *
 *     cc example.c libsrmgap.a -lm -pthread -o example
 *     ffmpeg -v error -i clip.mp4 -f rawvideo -pix_fmt nv12 - | ./example 1920 1080
 */
#include <stdio.h>
#include <stdlib.h>

#include "srmgap.h"

int main(int argc, char **argv) {
    int width = argc == 3 ? atoi(argv[1]) : 0, height = argc == 3 ? atoi(argv[2]) : 0;
    if (width <= 0 || height <= 0) return fputs("usage: example WIDTH HEIGHT\n", stderr), 2;
    size_t size = (size_t)width * (size_t)height * 3 / 2, got;
    void *pixels = malloc(size);
    srmgap *detector = srmgap_open(0);
    srmgap_alarm *alarm = srmgap_alarm_open(0, 0, 0);
    if (!pixels || !detector || !alarm) return perror("srmgap"), 2;

    for (int frame = 0; (got = fread(pixels, 1, size, stdin)) == size; frame++) {
        srmgap_result result;
        int status = srmgap_judge(detector, pixels, width, height, width, SRMGAP_NV12, &result);
        if (status) return fprintf(stderr, "srmgap: %s\n", srmgap_message(status)), 2;
        printf("frame %d: %s (score %.3f)", frame, srmgap_verdict_name(result.verdict), result.score);
        if (result.verdict == SRMGAP_TAMPERED)
            printf(" at %d,%d,%d,%d", result.box.left, result.box.top, result.box.right,
                   result.box.bottom);
        srmgap_alarm_event event = srmgap_alarm_update(alarm, &result);
        puts(event == SRMGAP_ALARM_START ? "; alarm" : event == SRMGAP_ALARM_END ? "; all clear" : "");
    }
    if (got) fputs("the last frame is cut short: is the size right?\n", stderr);

    srmgap_alarm_close(alarm);
    srmgap_close(detector);
    free(pixels);
    return got ? 2 : 0;
}
