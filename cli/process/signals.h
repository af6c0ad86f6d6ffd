#pragma once

namespace tandem::cli {

// From now on SIGINT and SIGTERM end the program at once, with status 130 or 143, and SIGPIPE does not.
void handle_signals();

// From now on there is something to save or to remove, so those two only set interrupt_status(), which the
// work must watch. Another one, a second or more later, still ends the program at once.
void defer_interrupts();

// 0, 130 or 143.
int interrupt_status();

// Whether a write has found its reader gone.
bool is_pipe_closed();

}  // namespace tandem::cli
