// Preloaded into a server, this adds to its wall clock the number of seconds in
// OFFSET_FILE, which may change while it runs. Monotonic clocks are left alone.
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile int64_t *offset;

__attribute__((constructor)) static void map_offset(void) {
	offset = mmap(0, sizeof *offset, PROT_READ, MAP_SHARED, open(OFFSET_FILE, O_RDONLY | O_CLOEXEC), 0);
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
	int result = syscall(SYS_gettimeofday, now, zone);
	if (offset) now->tv_sec += *offset;
	return result;
}

time_t time(time_t *out) {
	struct timeval now;
	gettimeofday(&now, 0);
	if (out) *out = now.tv_sec;
	return now.tv_sec;
}
