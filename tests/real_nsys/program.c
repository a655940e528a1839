/* Something for nsys to record without a GPU: five ranges, each around an ioctl between two sleeps. It then stays for so many seconds. */
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int null = open("/dev/null", O_RDONLY);
    for (int step = 0; step < 5; step++) {
        nvtxRangePushA("nap");
        usleep(1000);
        ioctl(null, 0x1234);
        usleep(1000);
        nvtxRangePop();
    }
    if (count > 1) sleep(atoi(arguments[1]));
    puts("what the program printed");
    return 0;
}
