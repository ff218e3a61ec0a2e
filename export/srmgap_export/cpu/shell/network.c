#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "network.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };
/* For which a helper waits awake for the next frame. Waking it takes a tenth of a small one. */
static const int64_t LINGERING_NS = 150000;
/* For which a thread waits awake for a task. One that takes longer has lost its processor. */
static const int64_t PATIENCE_NS = 500000;

typedef void Kernel(const Job *job, const Task *task, float *scratch);
typedef struct {
    const char *name;
    Kernel *kernel;
} InstructionSet;

#ifdef __x86_64__
Kernel srmgap_avx512, srmgap_avx2, srmgap_sse2;
static const InstructionSet SETS[] = {
    {"avx512", srmgap_avx512}, {"avx2", srmgap_avx2}, {"sse2", srmgap_sse2}};

static int fastest_set(void) {
#define HAS __builtin_cpu_supports
    __builtin_cpu_init();
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))) return 2;
    return !(HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") &&
             HAS("avx512vl"));
}
#else
Kernel srmgap_neon;
static const InstructionSet SETS[] = {{"neon", srmgap_neon}};

static int fastest_set(void) { return 0; }
#endif

typedef struct {
    srmgap_network *network;
    int rank; /* the caller's is 0 */
    pthread_t thread;
    Room scratch;
} Worker;

struct srmgap_network {
    Kernel *kernel;
    Job job;
    Map maps[STAGES];
    Room weights, floats, tasks, done;
    int64_t width, height, task_count; /* of the plan */
    /* Tickets number the tasks of all frames, so a helper that wakes late can take no stale one. */
    int64_t first_ticket;
    _Atomic int64_t next_ticket, end_ticket;
    atomic_int allowed, awaiting; /* helpers that may work; threads asleep until a task is done */
    atomic_bool is_closing;
    pthread_mutex_t lock;
    pthread_cond_t work_due, task_done;
    pid_t process; /* a forked child has none of the helpers, and the lock may be held there */
    int threads, started;
    Worker workers[];
};

bool srmgap_reserve(Room *room, size_t size) {
    if (size <= room->size) return true;
    free(room->start);
    *room = (Room){0};
    if (posix_memalign(&room->start, size < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, size)) return false;
    if (size >= HUGE_PAGE) madvise(room->start, size, MADV_HUGEPAGE); /* a hint, which may fail */
    room->size = size;
    return true;
}

const char *srmgap_usable_set(int rank) {
    size_t index = (size_t)(fastest_set() + rank);
    return index < sizeof SETS / sizeof *SETS ? SETS[index].name : NULL;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void wake(srmgap_network *network, pthread_cond_t *sleepers) {
    if (network->threads == 1 || network->process != getpid()) return;
    pthread_mutex_lock(&network->lock);
    pthread_cond_broadcast(sleepers);
    pthread_mutex_unlock(&network->lock);
}

static void await_task(srmgap_network *network, atomic_bool *is_done) {
    int64_t deadline = nanoseconds() + PATIENCE_NS;
    while (!*is_done && nanoseconds() < deadline) sched_yield();
    if (*is_done) return;
    pthread_mutex_lock(&network->lock);
    network->awaiting++;
    while (!*is_done) pthread_cond_wait(&network->task_done, &network->lock);
    network->awaiting--;
    pthread_mutex_unlock(&network->lock);
}

/* Waits for this frame's tasks from `known` up to `needed`. */
static void await_tasks(srmgap_network *network, int64_t known, int64_t needed) {
    atomic_bool *done = network->done.start;
    for (; known < needed; known++)
        if (!done[known]) await_task(network, &done[known]);
}

static bool is_allowed(const Worker *worker) {
    return !worker->rank || worker->rank <= worker->network->allowed;
}

static bool has_work(const Worker *worker) {
    return is_allowed(worker) && worker->network->next_ticket < worker->network->end_ticket;
}

static void take_tasks(Worker *worker) {
    srmgap_network *network = worker->network;
    int64_t ticket = network->next_ticket, settled = 0; /* every earlier ticket is done */
    while (is_allowed(worker) && ticket < network->end_ticket) {
        if (!atomic_compare_exchange_weak(&network->next_ticket, &ticket, ticket + 1)) continue;
        int64_t first = network->first_ticket;
        const Task *task = (Task *)network->tasks.start + (ticket - first);
        await_tasks(network, settled > first ? settled - first : 0, task->needed);
        if (settled < first + task->needed) settled = first + task->needed;
        network->kernel(&network->job, task, worker->scratch.start);
        /* After this the frame may be over, and the caller may change all that describes it. */
        atomic_store((atomic_bool *)network->done.start + (ticket - first), true);
        if (network->awaiting) wake(network, &network->task_done);
        ticket = network->next_ticket;
    }
}

static void *help(void *argument) {
    Worker *worker = argument;
    srmgap_network *network = worker->network;
    while (!network->is_closing) {
        take_tasks(worker);
        int64_t deadline = nanoseconds() + LINGERING_NS;
        while (is_allowed(worker) && !has_work(worker) && nanoseconds() < deadline) sched_yield();
        pthread_mutex_lock(&network->lock);
        while (!has_work(worker) && !network->is_closing)
            pthread_cond_wait(&network->work_due, &network->lock);
        pthread_mutex_unlock(&network->lock);
    }
    return NULL;
}

/* With every signal blocked, so that the host's handlers run on its own threads. */
static bool start_helpers(srmgap_network *network) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; network->started < network->threads; network->started++) {
        Worker *worker = &network->workers[network->started];
        if (pthread_create(&worker->thread, NULL, help, worker)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return network->started == network->threads;
}

srmgap_network *srmgap_network_open(const float *weights, int channels, int threads, int rank) {
    srmgap_network *network = calloc(1, sizeof *network + (size_t)threads * sizeof(Worker));
    if (!network) return NULL;
    network->kernel = SETS[fastest_set() + rank].kernel;
    network->process = getpid();
    network->threads = threads;
    network->started = 1;
    network->allowed = threads - 1;
    pthread_mutex_init(&network->lock, NULL);
    pthread_cond_init(&network->work_due, NULL);
    pthread_cond_init(&network->task_done, NULL);
    bool is_ready = srmgap_reserve(&network->weights, WEIGHT_FLOATS * sizeof(float));
    for (int index = 0; index < threads && is_ready; index++) {
        network->workers[index] = (Worker){.network = network, .rank = index};
        is_ready = srmgap_reserve(&network->workers[index].scratch, SCRATCH_FLOATS * sizeof(float));
    }
    if (!is_ready || !start_helpers(network)) {
        srmgap_network_close(network);
        return NULL;
    }
    memcpy(network->weights.start, weights, network->weights.size);
    network->job.channels = channels;
    network->job.weights = (intptr_t)network->weights.start;
    network->job.maps = (intptr_t)network->maps;
    return network;
}

void srmgap_network_allow(srmgap_network *network, int helpers) {
    bool is_more = helpers > atomic_exchange(&network->allowed, helpers);
    if (is_more && network->next_ticket < network->end_ticket) wake(network, &network->work_due);
}

static bool plan(srmgap_network *network, int64_t width, int64_t height) {
    if (width == network->width && height == network->height) return true;
    network->width = 0;
    size_t count = (size_t)srmgap_cut_stages(width, height, network->threads, network->maps);
    if (!srmgap_reserve(&network->tasks, count * sizeof(Task)) ||
        !srmgap_reserve(&network->done, count * sizeof(atomic_bool)))
        return false;
    int64_t floats = srmgap_order_tasks(network->threads, network->maps, network->tasks.start);
    if (!srmgap_reserve(&network->floats, (size_t)floats * sizeof(float))) return false;
    srmgap_clear_margins(network->maps, network->floats.start);
    network->job.floats = (intptr_t)network->floats.start;
    network->task_count = (int64_t)count;
    network->width = width;
    network->height = height;
    return true;
}

bool srmgap_network_run(srmgap_network *network, const Image *image, float *logits) {
    if (!plan(network, image->width, image->height)) return false;
    network->job.image = (intptr_t)image;
    network->job.logits = (intptr_t)logits;
    memset(network->done.start, 0, (size_t)network->task_count * sizeof(atomic_bool));
    network->first_ticket = network->end_ticket;
    network->end_ticket += network->task_count;
    if (network->allowed > 0) wake(network, &network->work_due);
    take_tasks(&network->workers[0]);
    await_tasks(network, 0, network->task_count);
    return true;
}

void srmgap_network_close(srmgap_network *network) {
    if (network->process == getpid()) {
        network->is_closing = true;
        wake(network, &network->work_due);
        for (int index = 1; index < network->started; index++)
            pthread_join(network->workers[index].thread, NULL);
        pthread_cond_destroy(&network->work_due);
        pthread_cond_destroy(&network->task_done);
        pthread_mutex_destroy(&network->lock);
    }
    for (int index = 0; index < network->threads; index++)
        free(network->workers[index].scratch.start);
    free(network->weights.start);
    free(network->floats.start);
    free(network->tasks.start);
    free(network->done.start);
    free(network);
}
