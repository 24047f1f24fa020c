// Reads a library's thread-local variable while another thread is in malloc for its own copy, just after a dlopen.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

extern void *__libc_malloc(size_t);
extern int *own(void);

static __thread int holds;
static sem_t arrived, released;

static void hold(void) {
  if (!holds) return;
  holds = 0;
  sem_post(&arrived);
  sem_wait(&released);
}

void *malloc(size_t bytes) { return hold(), __libc_malloc(bytes); }

static void *other(void *unused) {
  holds = 1;
  own();
  hold();
  return unused;
}

int main(int count, char **arguments) {
  pthread_t thread;
  sem_init(&arrived, 0, 0);
  sem_init(&released, 0, 0);
  *own() = 7;
  if (!dlopen(arguments[1], RTLD_NOW)) return 1;
  pthread_create(&thread, NULL, other, NULL);
  sem_wait(&arrived);
  printf("%d\n", *own());
  sem_post(&released);
  return pthread_join(thread, NULL);
}
