/* Finds by trial how many threads a short launch is fastest on. That changes from moment to moment: between cores that share
 * no cache, handing over a chunk can cost more than the chunk. Results do not depend on the number of threads. */
#define THREAD_SEARCH_WORDS 6
#define SAMPLE_LAUNCHES 8
#define SETTLING_LAUNCHES 4 /* for workers to wake, and data to move to their caches */
#define SHORTEST_REST 64    /* launches between two trials */
#define LONGEST_REST 2048
#define LONG_NANOSECONDS 1000000 /* a launch that takes longer keeps its threads */

/* After a rest it times the number that it has kept, and then a neighbour. It starts as zeros, and the GIL guards it. */
typedef struct {
  i64 halvings; /* of all the threads, which give the kept number */
  i64 launches, extra_rest, tries_more, kept_nanoseconds, tried_nanoseconds;
} ThreadSearch;

_Static_assert(sizeof(ThreadSearch) == THREAD_SEARCH_WORDS * sizeof(i64), "Python allocates it");

/* Launches since the rest ended. */
static i64 trial_step(const ThreadSearch *s) { return s->launches - SHORTEST_REST - s->extra_rest; }

static i64 tried_halvings(const ThreadSearch *s, i64 most) {
  const int goes_up = s->halvings && (s->tries_more || most >> s->halvings == 1);
  return s->halvings + (goes_up ? -1 : 1);
}

static i64 threads_to_use(const ThreadSearch *s, i64 most) {
  return most >> (trial_step(s) < SAMPLE_LAUNCHES ? s->halvings : tried_halvings(s, most));
}

static void end_trial(ThreadSearch *s, i64 most, int has_won) {
  const i64 rest = has_won ? SHORTEST_REST : MIN(4 * (SHORTEST_REST + s->extra_rest), LONGEST_REST);
  *s = (ThreadSearch){
    .halvings = has_won ? tried_halvings(s, most) : s->halvings,
    .extra_rest = rest - SHORTEST_REST,
    .tries_more = has_won ? s->tries_more : !s->tries_more,
  };
}

static void note_launch(ThreadSearch *s, i64 most, i64 nanoseconds) {
  const i64 step = trial_step(s), settled = SAMPLE_LAUNCHES + SETTLING_LAUNCHES;
  s->launches++;
  if (step >= settled) s->tried_nanoseconds += nanoseconds;
  else if (step >= 0 && step < SAMPLE_LAUNCHES) s->kept_nanoseconds += nanoseconds;
  const int is_long = s->kept_nanoseconds > SAMPLE_LAUNCHES * LONG_NANOSECONDS;
  if (is_long && tried_halvings(s, most) > s->halvings) end_trial(s, most, 0);
  else if (step + 1 == settled + SAMPLE_LAUNCHES) end_trial(s, most, s->tried_nanoseconds < 0.97 * s->kept_nanoseconds);
}
