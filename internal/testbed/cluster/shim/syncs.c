// Loaded into a server through LD_PRELOAD, this library logs how much of each
// file has reached the disk, and can make syncs slow. See disk.go.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void delay(void) {
	unsigned microseconds;
	FILE *setting = fopen(DELAY_FILE, "re");
	if (setting == NULL) return;
	int found = fscanf(setting, "%u", &microseconds);
	fclose(setting);
	if (found == 1) usleep(microseconds);
}

// A sync covers only what was written before it began, so the size is read first.
static int sync_and_log(long call, int fd) {
	struct stat before;
	if (fstat(fd, &before) != 0) return -1;
	delay();
	if (syscall(call, fd) != 0) return -1;
	int log = open(LOG_FILE, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (log < 0) return -1;
	int written = dprintf(log, "%llu %lld\n", (unsigned long long)before.st_ino, (long long)before.st_size);
	close(log);
	return written < 0 ? -1 : 0;
}

int fsync(int fd) { return sync_and_log(SYS_fsync, fd); }

int fdatasync(int fd) { return sync_and_log(SYS_fdatasync, fd); }
