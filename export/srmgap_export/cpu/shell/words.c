#include "routines.h"
#include "srmgap.h"

#define QUOTED(text) #text
#define NUMBER(name) QUOTED(name)

const char *srmgap_message(int status) {
    switch (status) {
    case SRMGAP_OK: return "no error";
    case SRMGAP_ERROR_NULL: return "a pointer is NULL";
    case SRMGAP_ERROR_FORMAT: return "the format is unknown, or is not YUV and has a colour flag";
    case SRMGAP_ERROR_SIZE:
        return "each side must be at least " NUMBER(MIN_SIDE) " pixels, "
               "and the whole at most " NUMBER(MAX_PIXELS);
    case SRMGAP_ERROR_ODD_SIZE: return "YUV needs an even width, and with planes an even height";
    case SRMGAP_ERROR_PITCH:
        return "a pitch must span a row's bytes; for planes in one buffer it must be positive, "
               "and for I420 even";
    case SRMGAP_ERROR_MASK_SIZE: return "the frame is not the size of the ignore mask";
    case SRMGAP_ERROR_ALL_IGNORED: return "the ignore mask leaves nothing to judge";
    case SRMGAP_ERROR_THRESHOLD: return "a threshold must be from 0 to 1";
    case SRMGAP_ERROR_MEMORY: return "out of memory";
    case SRMGAP_ERROR_NOT_FINITE: return "the network gave NaN or infinity";
    default: return "not a status of srmgap";
    }
}

const char *srmgap_verdict_name(srmgap_verdict verdict) {
    switch (verdict) {
    case SRMGAP_NO_EVIDENCE: return "no evidence of tampering";
    case SRMGAP_TAMPERED: return "tampered";
    case SRMGAP_INCONCLUSIVE: return "inconclusive";
    default: return "not judged";
    }
}
