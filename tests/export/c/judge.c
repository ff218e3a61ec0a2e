/* judge THREADS FORMAT WIDTH HEIGHT PITCH BYTES [MASK] < frames: a line of JSON for each frame.
 * It is both C99 and C++. Each frame has an allocation of its exact size, for the sanitizers. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "srmgap.h"

int main(int argc, char **argv) {
    int width = atoi(argv[3]), height = atoi(argv[4]);
    size_t size = (size_t)atol(argv[6]), area = (size_t)width * (size_t)height;
    void *pixels = malloc(size), *mask = malloc(area);
    srmgap *detector = srmgap_open(atoi(argv[1]));
    srmgap_alarm *alarm = srmgap_alarm_open(0, 0, 0);
    if (!detector || !alarm) return perror("open"), 1;
    if (argc > 7) {
        FILE *file = fopen(argv[7], "rb");
        if (fread(mask, 1, area, file) != area || fclose(file)) return 1;
        if (srmgap_ignore(detector, mask, width, height, width)) return 1;
    }
    free(mask);
    while (fread(pixels, 1, size, stdin) == size) {
        srmgap_result result;
        int status =
            srmgap_judge(detector, pixels, width, height, atol(argv[5]), atoi(argv[2]), &result);
        if (status) return fprintf(stderr, "%s\n", srmgap_message(status)), 1;
        printf("{\"verdict\": \"%s%s%s\", \"score\": %.17g, \"threshold\": %.17g, \"alarm\": %d, "
               "\"box\": [%d, %d, %d, %d], \"set\": \"%s\", \"logits\": [",
               srmgap_verdict_name(result.verdict), result.reason ? ": " : "",
               result.reason ? result.reason : "", result.score, result.threshold,
               (int)srmgap_alarm_update(alarm, &result), result.box.left, result.box.top,
               result.box.right, result.box.bottom, srmgap_instruction_set());
        for (int cell = 0; cell < result.rows * result.columns; cell++) {
            double logit = result.logits[cell];
            printf(isinf(logit) ? "%s-Infinity" : "%s%.9g", cell ? ", " : "", logit);
        }
        puts("]}");
    }
    srmgap_alarm_close(alarm);
    srmgap_close(detector);
    free(pixels);
    return 0;
}
