// Ends a run on time when hipsan's main thread cannot, because it is in one long step. A thread waits for the time limit
// or a signal. If the run is not over soon after, it replaces this process by one that writes the report from its notes.
// src/host/standby.ts keeps those notes.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

// After the time limit or the signal. A program has longer to act on Ctrl-C: see src/host/grace.ts.
enum { HURRY_MS = 1100, TAKE_OVER_MS = 1600, CTRL_C_MS = 2000, TICK_MS = 10, LONGEST_TICK_MS = 200 };

// `outcome` is one of these, or the exit status once the report is written.
enum { RUNNING = -1, REPORTING = -2, TAKEN_OVER = -3 };

static const int stopping[] = {SIGALRM, SIGINT, SIGTERM, SIGQUIT, 0};
static struct sigaction nodes_own[NSIG];
static sem_t called;
static _Atomic int cause, outcome = RUNNING, spared;
static char *node, *script;
static int journal;

static void on_signal(int number) {
  atomic_compare_exchange_strong(&cause, &(int){0}, number);
  sem_post(&called);
  if (number != SIGALRM) nodes_own[number].sa_handler(number);
}

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// The main thread may be waiting for a symbolizer. Without it, frames have function names and no lines.
static void kill_tools(void) {
  char path[64];
  snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
  FILE *children = fopen(path, "re");
  if (!children) return;
  for (int pid; fscanf(children, "%d", &pid) == 1;) {
    if (pid != spared) kill(pid, SIGKILL);
  }
  fclose(children);
}

static _Noreturn void take_over(void) {
  char descriptor[16], signal[16];
  snprintf(descriptor, sizeof descriptor, "%d", journal);
  snprintf(signal, sizeof signal, "%d", cause);
  alarm(0);
  for (int kept = 0; kept <= 2; kept++) fcntl(kept, F_SETFD, 0);
  fcntl(journal, F_SETFD, 0);
  execl(node, node, script, "take-over", descriptor, signal, NULL);
  perror("hipsan: cannot write the report");
  _exit(125);
}

static void *watch(void *unused) {
  while (sem_wait(&called) < 0) continue;
  for (long waited = cause == SIGINT ? -CTRL_C_MS : 0;;) {
    long before = now_ms();
    usleep(1000 * TICK_MS);
    // Time spent stopped by Ctrl-Z does not count.
    long tick = now_ms() - before;
    waited += tick < LONGEST_TICK_MS ? tick : LONGEST_TICK_MS;
    if (waited >= HURRY_MS) kill_tools();
    if (waited < TAKE_OVER_MS) continue;
    if (outcome >= 0) _exit(outcome);
    if (atomic_compare_exchange_strong(&outcome, &(int){RUNNING}, TAKEN_OVER)) take_over();
  }
}

// Call it on the main thread, once Node handles the signals.
EXPORT void stand_by(const char *node_path, const char *script_path, int journal_descriptor) {
  node = strdup(node_path), script = strdup(script_path), journal = journal_descriptor;
  sem_init(&called, 0, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, watch, NULL);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int *number = stopping; *number; number++) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(*number, &action, &nodes_own[*number]);
    sigaddset(&signals, *number);
  }
  // On this thread a handler would have to wait for the end of a long system call.
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

// No seconds, no limit. The supervisor is the one child that is no tool.
EXPORT void watch_program(double seconds, int supervisor) {
  spared = supervisor;
  struct timeval limit = {seconds, 1e6 * (seconds - (long)seconds)};
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = limit}, NULL);
}

EXPORT void start_reporting(void) {
  while (!atomic_compare_exchange_strong(&outcome, &(int){RUNNING}, REPORTING)) pause();
}

// Node's own exit waits for V8's compilers, so a run that was stopped may be ended here instead.
EXPORT void finish_reporting(int status) { outcome = status; }
