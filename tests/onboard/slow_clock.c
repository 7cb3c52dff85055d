/* Preloaded, it makes time pass SLOWDOWN times slower, alike for every process that has it.
 *
 * An emulated processor cannot keep 500 Hz. With this the stack runs unchanged, with all its
 * timeouts, and a stall of the host has to be that many times longer to trip one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/select.h>
#include <time.h>

#define SECOND 1000000000LL
#define LONGEST (1LL << 40) /* s. Cyclone DDS waits "for ever" by naming a far date. */

/* The C library's own function, as `real`. */
#define REAL(name) \
    static __typeof__(name) *real; \
    if (!real) real = dlsym(RTLD_NEXT, #name)

/* A date or a span on the slow clock, on the real one. */
static struct timespec stretched(const struct timespec *t) {
    long long ns = t->tv_nsec * SLOWDOWN, s = t->tv_sec < LONGEST ? t->tv_sec : LONGEST;
    return (struct timespec){s * SLOWDOWN + ns / SECOND, ns % SECOND};
}

int clock_gettime(clockid_t clock, struct timespec *t) {
    REAL(clock_gettime);
    int status = real(clock, t);
    if (status == 0) {
        long long ns = (t->tv_sec * SECOND + t->tv_nsec) / SLOWDOWN;
        *t = (struct timespec){ns / SECOND, ns % SECOND};
    }
    return status;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *t, struct timespec *left) {
    REAL(clock_nanosleep);
    struct timespec longer = stretched(t);
    return real(clock, flags, &longer, left);
}

int nanosleep(const struct timespec *t, struct timespec *left) {
    REAL(nanosleep);
    struct timespec longer = stretched(t);
    return real(&longer, left);
}

int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *t) {
    REAL(pthread_cond_timedwait); /* from glibc 2.36 on, that finds x86-64's current version */
    struct timespec later = stretched(t);
    return real(cond, mutex, &later);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *t) {
    REAL(sem_timedwait);
    struct timespec later = stretched(t);
    return real(semaphore, &later);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *t) {
    REAL(sem_clockwait);
    struct timespec later = stretched(t);
    return real(semaphore, clock, &later);
}

int poll(struct pollfd *fds, nfds_t count, int ms) {
    REAL(poll);
    return real(fds, count, ms > 0 ? ms * SLOWDOWN : ms);
}

int select(int count, fd_set *read, fd_set *write, fd_set *error, struct timeval *t) {
    if (!t) return pselect(count, read, write, error, NULL, NULL);
    struct timespec longer = stretched(&(struct timespec){t->tv_sec, t->tv_usec * 1000});
    return pselect(count, read, write, error, &longer, NULL);
}
