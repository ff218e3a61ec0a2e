/* The detector: it checks arguments, holds memory, and calls the network and the routines. */
#define _GNU_SOURCE
#include "srmgap.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"
#include "network.h"

enum { MOST_THREADS = 64, MOST_DEFAULT_THREADS = 8, COLOUR_SHIFT = 8 };
enum { COLOUR_BITS = SRMGAP_BT709 | SRMGAP_FULL_RANGE };
static const Model *const MODEL = &srmgap_built_in;

struct srmgap {
    srmgap_network *network;
    double threshold;
    Room logits, hottest, taken, members, levels;
    uint8_t *counted; /* the cells that the mask leaves, or NULL */
    Window area;      /* the pixels that hold them */
    int mask_width, mask_height;
};

static int check_size(int width, int height) {
    bool fits = width >= MIN_SIDE && height >= MIN_SIDE && (int64_t)width * height <= MAX_PIXELS;
    return fits ? SRMGAP_OK : SRMGAP_ERROR_SIZE;
}

/* A negative pitch goes up, as in a picture that is stored from the bottom. */
static bool holds_rows(ptrdiff_t pitch, int64_t row_bytes, int height) {
    ptrdiff_t most = PTRDIFF_MAX / 4 / height;
    return (pitch >= row_bytes && pitch <= most) || (pitch <= -row_bytes && pitch >= -most);
}

static const Format *format_of(int format) {
    int index = format & ~COLOUR_BITS;
    if (index < 0 || index >= MODEL->format_count) return NULL;
    return index == format || MODEL->formats[index].is_yuv ? &MODEL->formats[index] : NULL;
}

static int describe(const void *const planes[], const ptrdiff_t pitches[], int width, int height,
                    int format, Image *image) {
    const Format *kind = format_of(format);
    if (!kind) return SRMGAP_ERROR_FORMAT;
    if (check_size(width, height)) return SRMGAP_ERROR_SIZE;
    if ((kind->is_yuv && width % 2) || (kind->planes > 1 && height % 2))
        return SRMGAP_ERROR_ODD_SIZE;
    int64_t address[3] = {0}, pitch[3] = {0};
    for (int index = 0; index < kind->planes; index++) {
        int64_t row_bytes = index ? width / (kind->planes - 1) : (int64_t)width * kind->depth;
        if (!planes[index]) return SRMGAP_ERROR_NULL;
        if (!holds_rows(pitches[index], row_bytes, height)) return SRMGAP_ERROR_PITCH;
        address[index] = (intptr_t)planes[index];
        pitch[index] = pitches[index];
    }
    const int64_t *rule = MODEL->yuv_rules + (format >> COLOUR_SHIFT) * RULE_NUMBERS;
    *image = (Image){width,      height,   kind - MODEL->formats, (intptr_t)rule, address[0],
                     pitch[0],   address[1], pitch[1],            address[2],     pitch[2]};
    return SRMGAP_OK;
}

/* All that any frame of this size may need, so that no later one allocates. */
static bool reserve(srmgap *detector, const Image *image, size_t cells) {
    size_t rows = image->height < 2 * MANY_ROWS ? (size_t)image->height : 2 * MANY_ROWS;
    size_t columns = image->width < 2 * COLUMNS ? (size_t)image->width : 2 * COLUMNS;
    return srmgap_reserve(&detector->logits, cells * sizeof(float)) &&
           srmgap_reserve(&detector->hottest, cells * sizeof(float)) &&
           srmgap_reserve(&detector->taken, cells) &&
           srmgap_reserve(&detector->members, cells * sizeof(int64_t)) &&
           srmgap_reserve(&detector->levels, rows * columns);
}

static int64_t blindness(srmgap *detector, const Image *image, int format, int rows) {
    const Format *kind = format_of(format);
    const uint8_t *first = (const uint8_t *)(intptr_t)image->plane0 + kind->brightness;
    uint8_t *levels = detector->levels.start, *level = levels;
    Window area = detector->counted ? detector->area : (Window){0, 0, image->width, image->height};
    Sample sample;
    srmgap_place_sample(&area, rows, &sample);
    for (int64_t y = sample.top; y < area.bottom; y += sample.down)
        for (int64_t x = sample.left; x < area.right; x += sample.across)
            *level++ = first[y * image->pitch0 + x * kind->depth];
    if (kind->is_yuv && !(format & SRMGAP_FULL_RANGE)) srmgap_to_full_range(levels, level - levels);
    if (detector->counted)
        sample.rows =
            srmgap_drop_ignored(levels, &sample, detector->counted, srmgap_cells(image->width));
    return srmgap_blindness(levels, sample.columns, sample.rows);
}

static srmgap_box strongest_box(srmgap *detector, const Image *image, const srmgap_result *result) {
    float *logits = detector->logits.start;
    Tracing tracing = {.columns = result->columns, .rows = result->rows, .peaks = MODEL->peaks,
                       .size_penalty = MODEL->size_penalty};
    Window box, best = {0};
    double strongest = -INFINITY, least = srmgap_logit(fmin(result->score, result->threshold));
    srmgap_begin_tracing(&tracing, logits, least, detector->taken.start);
    while (srmgap_next_region(&tracing, logits, detector->taken.start, detector->hottest.start,
                              detector->members.start, &box)) {
        if (tracing.evidence <= strongest) continue;
        strongest = tracing.evidence;
        best = box;
    }
    srmgap_to_pixels(&best, image->width, image->height);
    return (srmgap_box){(int)best.left, (int)best.top, (int)best.right, (int)best.bottom};
}

static void conclude(srmgap *detector, const Image *image, int format, srmgap_result *result) {
    static const char *const REASONS[] = {
        [SEEING] = NULL, [BLANK] = "blank", [SATURATED] = "saturated", [BLURRED] = "blurred"};
    result->threshold = detector->threshold;
    result->score = srmgap_sigmoid(
        srmgap_evidence(detector->logits.start, (int64_t)result->rows * result->columns,
                        MODEL->peaks, MODEL->size_penalty, detector->hottest.start));
    result->verdict = result->score > result->threshold ? SRMGAP_TAMPERED : SRMGAP_NO_EVIDENCE;
    if (result->verdict != SRMGAP_TAMPERED && blindness(detector, image, format, FEW_ROWS))
        result->reason = REASONS[blindness(detector, image, format, MANY_ROWS)];
    if (result->reason)
        result->verdict = SRMGAP_INCONCLUSIVE;
    else
        result->box = strongest_box(detector, image, result);
}

int srmgap_judge_planes(srmgap *detector, const void *const planes[], const ptrdiff_t pitches[],
                        int width, int height, int format, srmgap_result *result) {
    if (result) *result = (srmgap_result){.verdict = SRMGAP_NOT_JUDGED};
    if (!detector || !planes || !pitches || !result) return SRMGAP_ERROR_NULL;
    Image image;
    int status = describe(planes, pitches, width, height, format, &image);
    if (status) return status;
    if (detector->counted && (width != detector->mask_width || height != detector->mask_height))
        return SRMGAP_ERROR_MASK_SIZE;
    int rows = (int)srmgap_cells(height), columns = (int)srmgap_cells(width);
    if (!reserve(detector, &image, (size_t)(rows * columns)) ||
        !srmgap_network_run(detector->network, &image, detector->logits.start))
        return SRMGAP_ERROR_MEMORY;
    float *logits = detector->logits.start;
    for (int cell = 0; cell < rows * columns; cell++) {
        if (!isfinite(logits[cell])) return SRMGAP_ERROR_NOT_FINITE;
        if (detector->counted && !detector->counted[cell]) logits[cell] = -INFINITY;
    }
    *result = (srmgap_result){.logits = logits, .rows = rows, .columns = columns};
    conclude(detector, &image, format, result);
    return SRMGAP_OK;
}

int srmgap_judge(srmgap *detector, const void *pixels, int width, int height, ptrdiff_t pitch,
                 int format, srmgap_result *result) {
    const Format *kind = format_of(format);
    const void *planes[3] = {pixels, pixels, pixels};
    ptrdiff_t pitches[3] = {pitch, 0, 0}; /* which stay, and are refused, if the pitch is unfit */
    if (kind && kind->planes > 1 && pixels && !check_size(width, height) && pitch > 0 &&
        holds_rows(pitch, width, height) && pitch % (kind->planes - 1) == 0) {
        pitches[1] = pitches[2] = pitch / (kind->planes - 1);
        planes[1] = (const uint8_t *)pixels + pitch * height;
        planes[2] = (const uint8_t *)planes[1] + pitches[1] * (height / 2);
    }
    return srmgap_judge_planes(detector, planes, pitches, width, height, format, result);
}

int srmgap_ignore(srmgap *detector, const void *mask, int width, int height, ptrdiff_t pitch) {
    if (!detector) return SRMGAP_ERROR_NULL;
    uint8_t *counted = NULL;
    if (mask) {
        if (check_size(width, height)) return SRMGAP_ERROR_SIZE;
        if (!holds_rows(pitch, width, height)) return SRMGAP_ERROR_PITCH;
        int64_t rows = srmgap_cells(height), columns = srmgap_cells(width);
        if (!(counted = malloc((size_t)(rows * columns)))) return SRMGAP_ERROR_MEMORY;
        memset(counted, 1, (size_t)(rows * columns));
        srmgap_leave_out((uint8_t *)mask, width, height, pitch, counted);
        Window area;
        if (!srmgap_find_area(counted, columns, rows, &area)) {
            free(counted);
            return SRMGAP_ERROR_ALL_IGNORED;
        }
        srmgap_to_pixels(&area, width, height);
        detector->area = area;
        detector->mask_width = width;
        detector->mask_height = height;
    }
    free(detector->counted);
    detector->counted = counted;
    return SRMGAP_OK;
}

int srmgap_set_threshold(srmgap *detector, double threshold) {
    if (!detector) return SRMGAP_ERROR_NULL;
    if (!(threshold >= 0 && threshold <= 1)) return SRMGAP_ERROR_THRESHOLD;
    detector->threshold = threshold;
    return SRMGAP_OK;
}

/* Gives 0, or what errno should be. */
static int prove(srmgap *detector) {
    int width = MODEL->probe_width, height = MODEL->probe_height, pitch = width * MODEL->channels;
    for (int index = 0; index < MODEL->probe_count; index++) {
        srmgap_result result;
        int status = srmgap_judge(detector, MODEL->probe_pixels + index * height * pitch, width,
                                  height, pitch, MODEL->channels == 1 ? SRMGAP_GRAY : SRMGAP_BGR,
                                  &result);
        if (status) return status == SRMGAP_ERROR_MEMORY ? ENOMEM : EDOM;
        int cells = result.rows * result.columns;
        float *expected = (float *)MODEL->probe_logits + index * cells;
        if (srmgap_disagreement(detector->logits.start, expected, cells) > FP32_TOLERANCE)
            return EDOM;
    }
    return 0;
}

static int default_threads(void) {
    cpu_set_t usable;
    int count = sched_getaffinity(0, sizeof usable, &usable) ? 1 : CPU_COUNT(&usable);
    return count < MOST_DEFAULT_THREADS ? count : MOST_DEFAULT_THREADS;
}

srmgap *srmgap_open(int threads) {
    srmgap *detector = NULL;
    int failure = threads < 0 || threads > MOST_THREADS ? EINVAL : ENOMEM;
    if (failure != EINVAL && (detector = calloc(1, sizeof *detector))) {
        detector->threshold = MODEL->threshold;
        detector->network = srmgap_network_open(MODEL->weights, MODEL->channels,
                                                threads ? threads : default_threads(), 0);
        if (detector->network && !(failure = prove(detector))) return detector;
    }
    srmgap_close(detector);
    errno = failure;
    return NULL;
}

void srmgap_close(srmgap *detector) {
    if (!detector) return;
    if (detector->network) srmgap_network_close(detector->network);
    free(detector->logits.start);
    free(detector->hottest.start);
    free(detector->taken.start);
    free(detector->members.start);
    free(detector->levels.start);
    free(detector->counted);
    free(detector);
}

const char *srmgap_model(void) { return MODEL->sha256; }

const char *srmgap_instruction_set(void) { return srmgap_usable_set(0); }
