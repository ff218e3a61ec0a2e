/* timer FILE FRAMES BYTES WIDTH HEIGHT PITCH THREADS, built with FORMAT defined.
 * Prints the model's hash. Then each line names one of FILE's frames to judge, and is answered with
 * the milliseconds that it took and, if the line ends in "?", the logits. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "srmgap.h"

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    if (argc != 8) return 2;
    size_t count = atol(argv[2]), size = atol(argv[3]);
    int width = atoi(argv[4]), height = atoi(argv[5]), pitch = atoi(argv[6]);
    char *frames = malloc(count * size), line[32];
    FILE *file = fopen(argv[1], "rb");
    srmgap *detector = srmgap_open(atoi(argv[7]));
    if (!frames || !file || !detector || fread(frames, size, count, file) != count)
        return perror("timer"), 1;
    puts(srmgap_model());
    while (fflush(stdout), fgets(line, sizeof line, stdin)) {
        srmgap_result result;
        const char *frame = frames + atol(line) * size;
        double started = milliseconds();
        int status = srmgap_judge(detector, frame, width, height, pitch, FORMAT, &result);
        if (status) return fprintf(stderr, "%s\n", srmgap_message(status)), 1;
        printf("%f", milliseconds() - started);
        for (int cell = 0; strchr(line, '?') && cell < result.rows * result.columns; cell++)
            printf(" %.9g", result.logits[cell]);
        puts("");
    }
    srmgap_close(detector);
    return 0;
}
