/* Something for nsys to record without a GPU: five ranges, each around a sleep. It then stays for so many seconds. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments) {
    for (int step = 0; step < 5; step++) {
        nvtxRangePushA("nap");
        usleep(2000);
        nvtxRangePop();
    }
    if (count > 1) sleep(atoi(arguments[1]));
    puts("what the program printed");
    return 0;
}
