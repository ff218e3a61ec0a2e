/* What the header promises of errors, memory and threads. It prints only what fails.
 * Link it with --wrap for malloc, calloc and posix_memalign. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "srmgap.h"

#define CHECK(claim) ((claim) ? (void)0 : (void)printf("line %d: %s\n", __LINE__, #claim))
enum { W = 500, H = 330 };
static uint8_t pixels[W * H * 4], mask[W * H];
static _Thread_local long allocations, failing = -1;

void *__real_malloc(size_t), *__real_calloc(size_t, size_t);
int __real_posix_memalign(void **, size_t, size_t);
static int fails(void) { return allocations++ == failing; }
void *__wrap_malloc(size_t size) { return fails() ? NULL : __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) { return fails() ? NULL : __real_calloc(count, size); }
int __wrap_posix_memalign(void **start, size_t alignment, size_t size) {
    return fails() ? ENOMEM : __real_posix_memalign(start, alignment, size);
}

static double score(srmgap *detector, int width, int height, int format) {
    srmgap_result result;
    return srmgap_judge(detector, pixels, width, height, W * 2, format, &result) ? NAN : result.score;
}

static int status(srmgap *detector, const void *frame, int width, int height, ptrdiff_t pitch,
                  int format) {
    srmgap_result result = {.verdict = SRMGAP_NO_EVIDENCE};
    int found = srmgap_judge(detector, frame, width, height, pitch, format, &result);
    CHECK((result.verdict == SRMGAP_NOT_JUDGED) == (found != SRMGAP_OK));
    return found;
}

static void bad_arguments(srmgap *d) {
    CHECK(!srmgap_open(-1) && errno == EINVAL && !srmgap_open(INT_MAX));
    CHECK(status(NULL, pixels, 64, 64, 64, SRMGAP_GRAY) == SRMGAP_ERROR_NULL);
    CHECK(status(d, NULL, 64, 64, 64, SRMGAP_I420) == SRMGAP_ERROR_NULL);
    CHECK(srmgap_judge(d, pixels, 64, 64, 64, SRMGAP_GRAY, NULL) == SRMGAP_ERROR_NULL);
    int formats[] = {-1, SRMGAP_UYVY + 1, SRMGAP_BGR | SRMGAP_BT709, 0x400, INT_MIN, INT_MAX};
    for (int n = 0; n < 6; n++) CHECK(status(d, pixels, 64, 64, 256, formats[n]) == SRMGAP_ERROR_FORMAT);
    int sides[] = {31, 0, -64, INT_MIN, INT_MAX};
    for (int n = 0; n < 5; n++) {
        CHECK(status(d, pixels, sides[n], 64, 64, SRMGAP_NV12) == SRMGAP_ERROR_SIZE);
        CHECK(status(d, pixels, 64, sides[n], 64, SRMGAP_NV12) == SRMGAP_ERROR_SIZE);
        CHECK(srmgap_ignore(d, mask, 64, sides[n], 64) == SRMGAP_ERROR_SIZE);
    }
    CHECK(status(d, pixels, 65, 64, 130, SRMGAP_YUYV) == SRMGAP_ERROR_ODD_SIZE);
    CHECK(status(d, pixels, 64, 65, 64, SRMGAP_NV12) == SRMGAP_ERROR_ODD_SIZE);
    CHECK(status(d, pixels, 64, 65, 128, SRMGAP_YUYV) == SRMGAP_OK);
    ptrdiff_t pitches[] = {0, 191, -191, PTRDIFF_MAX, PTRDIFF_MIN};
    for (int n = 0; n < 5; n++) CHECK(status(d, pixels, 64, 64, pitches[n], SRMGAP_BGR) == SRMGAP_ERROR_PITCH);
    CHECK(status(d, pixels, 64, 64, 65, SRMGAP_I420) == SRMGAP_ERROR_PITCH);
    CHECK(status(d, pixels + 9000, 64, 64, -64, SRMGAP_NV12) == SRMGAP_ERROR_PITCH);
    CHECK(status(d, pixels + 63 * 192, 64, 64, -192, SRMGAP_BGR) == SRMGAP_OK);
    CHECK(srmgap_set_threshold(d, NAN) == SRMGAP_ERROR_THRESHOLD);
    CHECK(srmgap_set_threshold(d, 1.5) == SRMGAP_ERROR_THRESHOLD);
    CHECK(!srmgap_alarm_open(9, 8, 1) && errno == EINVAL && !srmgap_alarm_open(1, 1, -1));
    CHECK(srmgap_alarm_update(NULL, NULL) == SRMGAP_ALARM_NO_CHANGE);
    srmgap_close(NULL);
    srmgap_alarm_close(NULL);
    for (int code = SRMGAP_OK; code <= SRMGAP_ERROR_NOT_FINITE; code++)
        for (int other = -1; other < code; other++)
            CHECK(strcmp(srmgap_message(code), srmgap_message(other)));
}

static void masks_and_thresholds(srmgap *d) {
    srmgap_result result;
    mask[0] = 1;
    CHECK(srmgap_ignore(d, mask, 64, 64, 64) == SRMGAP_OK);
    CHECK(srmgap_ignore(d, mask, 48, 48, 48) == SRMGAP_ERROR_ALL_IGNORED);
    CHECK(srmgap_ignore(d, mask, 64, 64, 63) == SRMGAP_ERROR_PITCH);
    CHECK(status(d, pixels, 48, 48, 48, SRMGAP_GRAY) == SRMGAP_ERROR_MASK_SIZE);
    CHECK(status(d, pixels, 64, 64, 64, SRMGAP_GRAY) == SRMGAP_OK);
    CHECK(srmgap_ignore(d, NULL, 0, 0, 0) == SRMGAP_OK);
    for (int threshold = 0; threshold <= 1; threshold++) {
        CHECK(srmgap_set_threshold(d, threshold) == SRMGAP_OK);
        CHECK(srmgap_judge(d, pixels, 48, 48, 48, SRMGAP_GRAY, &result) == SRMGAP_OK);
        CHECK((result.verdict == SRMGAP_TAMPERED) == !threshold);
    }
}

static void separate_planes(srmgap *d) {
    static uint8_t v[32 * 40], u[32 * 33];
    for (int row = 0; row < 32; row++) {
        memcpy(u + row * 33, pixels + 64 * 64 + row * 32, 32);
        memcpy(v + row * 40, pixels + 64 * 80 + row * 32, 32);
    }
    const void *planes[] = {pixels, u, v};
    ptrdiff_t pitches[] = {64, 33, 40};
    srmgap_result apart, together;
    CHECK(srmgap_judge_planes(d, planes, pitches, 64, 64, SRMGAP_I420, &apart) == SRMGAP_OK);
    CHECK(srmgap_judge(d, pixels, 64, 64, 64, SRMGAP_I420, &together) == SRMGAP_OK);
    CHECK(apart.score == together.score);
    pitches[2] = 31;
    CHECK(srmgap_judge_planes(d, planes, pitches, 64, 64, SRMGAP_I420, &apart) == SRMGAP_ERROR_PITCH);
}

static void no_allocation_after_the_first_frame_of_a_size(srmgap *d) {
    long before = allocations;
    double first = score(d, W, H, SRMGAP_GRAY), other = score(d, 40, H, SRMGAP_GRAY);
    CHECK(allocations > before);
    before = allocations;
    CHECK(score(d, W, H, SRMGAP_GRAY) == first && score(d, 40, H, SRMGAP_GRAY) == other);
    CHECK(score(d, W, H, SRMGAP_NV12) >= 0);
    srmgap_result result;
    CHECK(!srmgap_judge(d, mask, W, H, W, SRMGAP_GRAY, &result) && result.reason);
    CHECK(allocations == before);
}

static void every_allocation_may_fail(void) {
    for (long failure = 0, is_over = 0; !is_over; failure++) {
        failing = allocations + failure;
        srmgap *d = srmgap_open(2);
        CHECK(d || errno == ENOMEM);
        int found = d ? status(d, pixels, 128, 96, 128, SRMGAP_GRAY) : SRMGAP_ERROR_MEMORY;
        is_over = allocations <= failing;
        CHECK(found == (is_over ? SRMGAP_OK : SRMGAP_ERROR_MEMORY));
        failing = -1;
        CHECK(!d || status(d, pixels, 128, 96, 128, SRMGAP_GRAY) == SRMGAP_OK);
        srmgap_close(d);
    }
}

static void *own_detector(void *expected) {
    srmgap *d = srmgap_open(3);
    for (int n = 0; n < 6; n++) CHECK(score(d, 260, 200, SRMGAP_YUYV) == *(double *)expected);
    srmgap_close(d);
    return NULL;
}

static void threads_and_forks(srmgap *d) {
    double expected = score(d, 260, 200, SRMGAP_YUYV);
    pthread_t threads[2];
    for (int n = 0; n < 2; n++) pthread_create(&threads[n], NULL, own_detector, &expected);
    for (int n = 0; n < 2; n++) pthread_join(threads[n], NULL);
    int outcome;
    pid_t child = fork();
    if (!child) {
        int differs = score(d, 260, 200, SRMGAP_YUYV) != expected;
        srmgap_close(d);
        _exit(differs);
    }
    CHECK(waitpid(child, &outcome, 0) == child && outcome == 0);
}

int main(void) {
    for (uint32_t n = 0; n < sizeof pixels; n++) pixels[n] = (uint8_t)(n * n * 2654435761u >> 24);
    srmgap *d = srmgap_open(3);
    bad_arguments(d);
    masks_and_thresholds(d);
    separate_planes(d);
    no_allocation_after_the_first_frame_of_a_size(d);
    every_allocation_may_fail();
    threads_and_forks(d);
    srmgap_close(d);
    puts("done");
    return 0;
}
