#pragma once

namespace tandem::cli {

// Makes SIGINT and SIGTERM end the program at once, with status 130 or 143, and keeps SIGPIPE from ending it.
void handle_signals();

// Call this once there is something to save or to remove. SIGINT and SIGTERM then only set interrupt_status(), which the
// work must watch. A further signal, a second or more after the first, still ends the program at once.
void defer_interrupts();

// The exit status that a deferred signal asks for, 130 or 143; or 0 if none has come.
int interrupt_status();

// Whether a write has found its reader gone.
bool is_pipe_closed();

}  // namespace tandem::cli
