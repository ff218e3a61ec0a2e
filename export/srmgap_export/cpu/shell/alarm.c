#include <errno.h>
#include <stdlib.h>

#include "routines.h"
#include "srmgap.h"

struct srmgap_alarm {
    Debounce state;
    uint8_t recent[];
};

srmgap_alarm *srmgap_alarm_open(int hits, int window, int clear) {
    Debounce state = {.hits = hits ? hits : HITS,
                      .window = window ? window : WINDOW,
                      .clear = clear ? clear : CLEAR};
    if (!srmgap_is_sound(&state)) {
        errno = EINVAL;
        return NULL;
    }
    srmgap_alarm *alarm = malloc(sizeof *alarm + (size_t)state.window);
    if (alarm) alarm->state = state;
    return alarm;
}

srmgap_alarm_event srmgap_alarm_update(srmgap_alarm *alarm, const srmgap_result *result) {
    if (!alarm) return SRMGAP_ALARM_NO_CHANGE;
    srmgap_verdict verdict = result ? result->verdict : SRMGAP_NOT_JUDGED;
    bool was_on = alarm->state.is_on;
    bool is_on = srmgap_debounce(&alarm->state, alarm->recent, verdict == SRMGAP_TAMPERED,
                                 verdict == SRMGAP_NO_EVIDENCE);
    if (is_on == was_on) return SRMGAP_ALARM_NO_CHANGE;
    return is_on ? SRMGAP_ALARM_START : SRMGAP_ALARM_END;
}

void srmgap_alarm_close(srmgap_alarm *alarm) { free(alarm); }
