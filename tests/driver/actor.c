/* Makes the system calls that its arguments spell out. It needs no C library, so that it also builds for 32 bits.
 *
 *   open PATH | close | mmap | write HEX | sleep MS | signal PID NUMBER | swap (to the other of two files)
 *   ioctl REQUEST HEX | value REQUEST NUMBER | inner OFFSET HEX (what the next ioctl points to at that offset)
 *   client (puts the last new handle in the first two words of later ioctls) | times COUNT (repeats what follows)
 *   clock (prints the monotonic clock's nanoseconds, in hex) | show (prints what the last ioctl pointed to)
 */

#ifdef __x86_64__
enum { WRITE = 1, OPEN = 2, CLOSE = 3, MMAP = 9, IOCTL = 16, SLEEP = 35, EXIT = 60, KILL = 62, CLOCK = 228 };
__asm__(".globl _start\n_start: mov %rsp, %rdi\n call run");
static long call(long number, long a, long b, long c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}
static void map(long file) {
    register long flags __asm__("r10") = 1, from __asm__("r8") = file, offset __asm__("r9") = 0;
    long number = MMAP;
    __asm__ volatile("syscall" : "+a"(number) : "D"(0), "S"(4096), "d"(1), "r"(flags), "r"(from), "r"(offset) : "rcx", "r11");
}
#else
enum { EXIT = 1, WRITE = 4, OPEN = 5, CLOSE = 6, KILL = 37, IOCTL = 54, MMAP = 90, SLEEP = 162, CLOCK = 265 };
__asm__(".globl _start\n_start: push %esp\n call run");
static long call(long number, long a, long b, long c) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
    return number;
}
static void map(long file) { call(MMAP, (long)(long[]){0, 4096, 1, 1, file, 0}, 0, 0); }
#endif

static int digit(char letter) { return letter <= '9' ? letter - '0' : letter - 'a' + 10; }

static unsigned long number(const char *text) {
    unsigned long value = 0;
    while (*text) value = 10 * value + digit(*text++);
    return value;
}

static long unpack(const char *hex, unsigned *words) {
    long length = 0;
    for (; *hex; hex += 2) ((char *)words)[length++] = digit(hex[0]) << 4 | digit(hex[1]);
    return length;
}

static int is(const char *word, const char *name) {
    while (*word && *word == *name) word++, name++;
    return *word == *name;
}

static void print_clock(void) {
    long time[2];
    char line[17] = {[16] = '\n'};
    call(CLOCK, 1, (long)time, 0);
    unsigned long long ns = time[0] * 1000000000ull + time[1];
    for (int at = 15; at >= 0; at--, ns >>= 4) line[at] = "0123456789abcdef"[ns & 15];
    call(WRITE, 1, (long)line, sizeof line);
}

void run(char **stack) {
    static unsigned bytes[1024], inner[1024], client;
    static long file, other, offset = -1, rounds;
    char **again = 0;
    for (char **words = stack + 2;;) {
        if (!*words && --rounds <= 0) call(EXIT, 0, 0, 0);
        if (!*words) words = again;
        const char *word = *words++;
        if (is(word, "ioctl")) {
            unsigned long request = number(*words++);
            unpack(*words++, bytes);
            if (offset >= 0) bytes[offset / 4] = (unsigned long)inner;
            if (client) bytes[0] = bytes[1] = client;
            call(IOCTL, file, request, (long)bytes);
            offset = -1;
        } else if (is(word, "open")) {
            if ((file = call(OPEN, (long)*words++, 2, 0)) < 0) call(EXIT, 1, 0, 0);
        } else if (is(word, "value") || is(word, "signal")) {
            unsigned long first = number(*words++), second = number(*words++);
            is(word, "value") ? call(IOCTL, file, first, second) : call(KILL, first, second, 0);
        } else if (is(word, "sleep")) {
            long ms = number(*words++);
            call(SLEEP, (long)(long[]){ms / 1000, ms % 1000 * 1000000}, 0, 0);
        } else if (is(word, "swap")) {
            long last = file;
            file = other, other = last;
        } else if (is(word, "inner")) offset = number(*words++), unpack(*words++, inner);
        else if (is(word, "write")) call(WRITE, file, (long)bytes, unpack(*words++, bytes));
        else if (is(word, "close")) call(CLOSE, file, 0, 0);
        else if (is(word, "mmap")) map(file);
        else if (is(word, "client")) client = bytes[2];
        else if (is(word, "clock")) print_clock();
        else if (is(word, "show")) call(WRITE, 1, (long)inner, sizeof inner);
        else if (is(word, "times")) rounds = number(*words++), again = words;
        else call(EXIT, 2, 0, 0);
    }
}
