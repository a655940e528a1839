/* Something for nsys to record without a GPU: five ranges, each around a sleep. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    for (int step = 0; step < 5; step++) {
        nvtxRangePushA("nap");
        usleep(2000);
        nvtxRangePop();
    }
    puts("what the program printed");
    return 0;
}
