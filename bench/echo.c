/* The floor of a port: it sends back whatever comes in on descriptor 3, on descriptor 4.
 *
 * A frame's copy is a frame, so it needs no parsing, and one write answers all the frames of a read.
 */

#define _GNU_SOURCE
#include <poll.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

enum { SOURCE = 3, SINK = 4 };
static const double EAGER_SECONDS = 100e-6;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Waking a process costs more than a short request does, so a worker does this too. */
static void look_for_input(void) {
    struct pollfd watched = {.fd = SOURCE, .events = POLLIN};
    double deadline = now() + EAGER_SECONDS;
    while (poll(&watched, 1, 0) == 0 && now() < deadline) sched_yield();
}

int main(void) {
    static char buffer[64 * 1024];
    for (;;) {
        look_for_input();
        ssize_t size = read(SOURCE, buffer, sizeof buffer);
        if (size <= 0) return size < 0;
        for (ssize_t done = 0; done < size;) {
            ssize_t written = write(SINK, buffer + done, size - done);
            if (written < 0) return 1;
            done += written;
        }
    }
}
