/* gpusight's probes of NVIDIA's kernel driver. They only copy bytes: src/ decodes them.
 * scripts/build-probes compiles this into the objects beside it. */

#include "kernel.h"

#include "events.h"

#include "calls.h"
#include "locks.h"
#include "rpcs.h"

/* The kernel lets only programs with such a licence read its memory. */
char licence[] SECTION("license") = "Dual MIT/GPL";
