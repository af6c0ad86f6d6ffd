// Tandem's plug-in for MPI. MPI libraries are not binary compatible, so the plug-in is built with the site's own:
//
//   tandem mpi-plugin | mpicc -x c -O2 -shared -fPIC -o libtandem_mpi.so -
//
// The plug-in's functions never change, so one build serves every release. MPI ends the job if an MPI call fails.

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { most_bytes_in_message = 1 << 30 };  // MPI counts in an int.

static MPI_Comm ranks;  // A copy of MPI_COMM_WORLD, so that our messages never meet the program's.
static int was_started;

void tandem_mpi_start(int* rank, int* size) {
  int threading = 0;
  MPI_Initialized(&was_started);
  if (!was_started) MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_dup(MPI_COMM_WORLD, &ranks);
  MPI_Comm_rank(ranks, rank);
  MPI_Comm_size(ranks, size);
}

void tandem_mpi_finish(void) {
  if (!was_started) MPI_Finalize();
}

void tandem_mpi_abort(void) { MPI_Abort(ranks, 1); }

static int message_bytes(size_t rest) { return rest < most_bytes_in_message ? (int)rest : most_bytes_in_message; }

// Polls and yields, because MPI's own wait spins and so starves any rank or thread that shares the core.
static int wait_for(int count, MPI_Request* requests, double timeout) {
  const double start = MPI_Wtime();
  const struct timespec nap = {0, 20000};
  for (int is_done = 0;;) {
    MPI_Testall(count, requests, &is_done, MPI_STATUSES_IGNORE);
    const double waited = MPI_Wtime() - start;
    if (is_done || waited > timeout) return is_done;
    waited < 0.05 ? sched_yield() : nanosleep(&nap, NULL);
  }
}

// The arrays have an entry for each rank. Returns 0 if it gave up after `timeout` seconds.
int tandem_mpi_exchange(int size, const char* const* sends, const size_t* send_bytes, char* const* receives,
                        const size_t* receive_bytes, double timeout) {
  size_t most = 0;
  for (int rank = 0; rank < size; ++rank) most += 2 + (send_bytes[rank] + receive_bytes[rank]) / most_bytes_in_message;
  MPI_Request* requests = (MPI_Request*)malloc(most * sizeof(MPI_Request));
  if (requests == NULL) tandem_mpi_abort();

  int count = 0;
  for (int rank = 0; rank < size; ++rank) {
    for (size_t at = 0; at < receive_bytes[rank]; at += most_bytes_in_message) {
      MPI_Irecv(receives[rank] + at, message_bytes(receive_bytes[rank] - at), MPI_BYTE, rank, 0, ranks,
                &requests[count++]);
    }
    for (size_t at = 0; at < send_bytes[rank]; at += most_bytes_in_message) {
      MPI_Isend(sends[rank] + at, message_bytes(send_bytes[rank] - at), MPI_BYTE, rank, 0, ranks, &requests[count++]);
    }
  }
  const int is_done = wait_for(count, requests, timeout);
  free((void*)requests);
  return is_done;
}
