/* Judges every format at awkward sizes, with each buffer against a page that cannot be touched.
 * Link it with --wrap for posix_memalign and free. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "srmgap.h"

enum { FENCE = 1 << 16 };
static int at_end;

static char *fenced(size_t size) {
    size_t whole = (size + FENCE - 1) / FENCE * FENCE;
    char *start = mmap(NULL, whole + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + FENCE, whole, PROT_READ | PROT_WRITE);
    /* As floats these are NaN, which would reach the logits if it were read before it is written. */
    memset(start + FENCE, 0xff, whole);
    return start + FENCE + (at_end ? whole - size : 0);
}

int __wrap_posix_memalign(void **start, size_t alignment, size_t size) {
    (void)alignment;
    *start = fenced(size);
    return 0;
}

void __wrap_free(void *start) { (void)start; }

int main(void) {
    const int half_bytes[] = {6, 6, 8, 8, 2, 3, 3, 3, 4, 4}, depths[] = {3, 3, 4, 4, 1, 1, 1, 1, 2, 2};
    const int sizes[][2] = {{32, 32}, {34, 50}, {128, 36}, {142, 34}, {274, 34}, {46, 610}, {2402, 32}};
    for (at_end = 0; at_end < 2; at_end++)
        for (size_t n = 0; n < sizeof sizes / sizeof *sizes; n++) {
            int width = sizes[n][0], height = sizes[n][1];
            srmgap *detector = srmgap_open(1 + at_end);
            for (int format = SRMGAP_BGR; format <= SRMGAP_UYVY; format++) {
                srmgap_result result;
                char *pixels = fenced((size_t)(width * height * half_bytes[format] / 2));
                if (srmgap_judge(detector, pixels, width, height, width * depths[format], format, &result))
                    printf("format %d failed at %dx%d\n", format, width, height);
            }
            srmgap_close(detector);
        }
    puts("done");
    return 0;
}
