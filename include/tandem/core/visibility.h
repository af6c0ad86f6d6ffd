#pragma once

// Marks a namespace block whose declarations the shared library exports. Every other symbol is hidden.
#define TANDEM_PUBLIC [[gnu::visibility("default")]]
// Marks a private type that such a block declares ahead. Without it, the type's members would be exported too.
#define TANDEM_HIDDEN [[gnu::visibility("hidden")]]
