/* Slows the monotonic clock about as much as valgrind slows a program. A server does some things every few
   milliseconds, such as publishing its metrics, and under valgrind it would otherwise do them for every request. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SLOWDOWN = 64, BILLION = 1000000000 };
/* The kernel keeps the real time, so a thread's timed wait would end at once if this clock fell behind that. */
enum { SECONDS_AHEAD = 86400 };

int clock_gettime(clockid_t clock, struct timespec *time) {
    static long long start;
    int failed = syscall(SYS_clock_gettime, clock, time);
    if (failed || clock != CLOCK_MONOTONIC) return failed;
    long long now = time->tv_sec * (long long)BILLION + time->tv_nsec;
    if (!start) start = now;
    now = start + (now - start) / SLOWDOWN;
    time->tv_sec = SECONDS_AHEAD + now / BILLION;
    time->tv_nsec = now % BILLION;
    return 0;
}
