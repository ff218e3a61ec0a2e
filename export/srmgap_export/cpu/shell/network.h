/* The network on a few threads. Both srmgap_judge and Python's `cpu` backend run it. */
#include <stddef.h>

#include "routines.h"

typedef struct srmgap_network srmgap_network;

/* The name of an instruction set that this processor runs, fastest first. NULL after the last. */
const char *srmgap_usable_set(int rank);

/* Copies the weights. NULL if memory or threads run out. */
srmgap_network *srmgap_network_open(const float *weights, int channels, int threads, int rank);

/* How many helper threads may work. Any thread may call this, even in the middle of a frame. */
void srmgap_network_allow(srmgap_network *network, int helpers);

/* False if memory runs out. */
bool srmgap_network_run(srmgap_network *network, const Image *image, float *logits);

void srmgap_network_close(srmgap_network *network);

/* Memory that starts on a cache line, and only ever grows. */
typedef struct {
    void *start;
    size_t size;
} Room;

/* Growing loses the contents. False if memory runs out. */
bool srmgap_reserve(Room *room, size_t size);
