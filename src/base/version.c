#include <parnmf/parnmf.h>

const char *parnmf_version(void) {
    return PARNMF_VERSION;
}
