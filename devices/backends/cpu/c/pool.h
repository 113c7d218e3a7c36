/* One pool of threads for the process. A job is a number of chunks; each thread starts on its own share, so that it meets
 * the same data in its cache step after step, and then steals work from the others' shares. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#define MAX_THREADS 256
#define SPIN_NANOSECONDS 500000 /* long enough to bridge the Python between two steps */

static struct {
  _Alignas(64) atomic_llong epoch; /* rises with each job */
  atomic_int is_open, threads;
  Chunk run;
  const void *job;
  i64 chunks;
  _Alignas(64) atomic_int inside; /* workers that may be looking at the job */
  _Alignas(64) atomic_int is_taken, sleepers;
  int workers;
  pthread_mutex_t mutex;
  struct { atomic_int is_asleep; pthread_cond_t wake; } beds[MAX_THREADS];
  struct { _Alignas(64) atomic_llong next; } shares[MAX_THREADS];
} pool;

/* Denormal numbers are slow, and moving averages of dead units decay into them. TensorFlow flushes them too. */
static unsigned long flush_denormals(void) {
  unsigned long before = 0;
#if defined(__x86_64__)
  before = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(before | 0x8040);
#elif defined(__aarch64__)
  __asm__ volatile("mrs %0, fpcr" : "=r"(before));
  __asm__ volatile("msr fpcr, %0" : : "r"(before | 1 << 24));
#endif
  return before;
}

static void restore_denormals(unsigned long before) {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(before);
#elif defined(__aarch64__)
  __asm__ volatile("msr fpcr, %0" : : "r"(before));
#endif
}

/* Returns true now and then, having offered the core to another thread. */
static int spin(unsigned iteration) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
  if (iteration % 512) return 0;
  sched_yield();
  return 1;
}

static i64 nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void take_chunks(int thread) {
  const int threads = pool.threads;
  for (int offset = 0; offset < threads; offset++) {
    const int share = (thread + offset) % threads;
    const i64 stop = pool.chunks * (share + 1) / threads;
    for (i64 chunk; pool.shares[share].next < stop && (chunk = pool.shares[share].next++) < stop;) pool.run(pool.job, chunk);
  }
}

static void await_job(int thread, i64 seen) {
  const int spins = thread < pool.threads;
  const i64 until = nanoseconds() + SPIN_NANOSECONDS;
  for (unsigned iteration = 1; spins && pool.epoch == seen; iteration++)
    if (spin(iteration) && nanoseconds() > until) break;
  if (pool.epoch != seen) return;
  pthread_mutex_lock(&pool.mutex);
  pool.beds[thread].is_asleep = 1;
  pool.sleepers++;
  while (pool.epoch == seen) pthread_cond_wait(&pool.beds[thread].wake, &pool.mutex);
  pool.beds[thread].is_asleep = 0;
  pool.sleepers--;
  pthread_mutex_unlock(&pool.mutex);
}

static void *work(void *number) {
  const int thread = (int)(long)number;
  flush_denormals();
  for (;;) {
    const i64 seen = pool.epoch;
    pool.inside++;
    if (pool.is_open && thread < pool.threads) take_chunks(thread);
    pool.inside--;
    await_job(thread, seen);
  }
  return 0;
}

/* Also runs in the child of a fork, which has none of the workers. */
static void reset_pool(void) {
  memset(&pool, 0, sizeof pool);
  pthread_mutex_init(&pool.mutex, 0);
  for (int thread = 0; thread < MAX_THREADS; thread++) pthread_cond_init(&pool.beds[thread].wake, 0);
}

__attribute__((constructor)) static void prepare_pool(void) {
  reset_pool();
  pthread_atfork(0, 0, reset_pool);
}

static void start_workers(int count) {
  sigset_t all, before; /* signals are Python's to handle */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t id; pool.workers < count && !pthread_create(&id, 0, work, (void *)(long)(pool.workers + 1)); pool.workers++)
    pthread_detach(id);
  pthread_sigmask(SIG_SETMASK, &before, 0);
}

/* Those that the job has no share for sleep on. */
static void wake_workers(int threads) {
  for (int thread = 1; thread < threads; thread++) {
    if (!pool.beds[thread].is_asleep) continue;
    pthread_mutex_lock(&pool.mutex); /* so it either sees the new epoch or is waiting */
    pthread_mutex_unlock(&pool.mutex);
    pthread_cond_signal(&pool.beds[thread].wake);
  }
}

/* Runs every chunk. If another run has the pool, this one keeps to its own thread. */
static void in_parallel(Chunk run, const void *job, i64 chunks, int threads) {
  if (chunks < 2 || threads < 2 || atomic_exchange(&pool.is_taken, 1)) {
    for (i64 chunk = 0; chunk < chunks; chunk++) run(job, chunk);
    return;
  }
  threads = MIN(threads, MAX_THREADS);
  if (pool.workers < threads - 1) start_workers(threads - 1);
  pool.run = run;
  pool.job = job;
  pool.chunks = chunks;
  pool.threads = threads;
  for (int share = 0; share < threads; share++) pool.shares[share].next = chunks * share / threads;
  pool.is_open = 1;
  pool.epoch++;
  if (pool.sleepers) wake_workers(threads);
  take_chunks(0);
  pool.is_open = 0;
  for (unsigned iteration = 1; pool.inside; iteration++) spin(iteration);
  pool.is_taken = 0;
}
