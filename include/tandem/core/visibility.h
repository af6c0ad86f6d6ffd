#pragma once

// Marks a namespace block whose declarations the shared library exports. Every other symbol is hidden.
#define TANDEM_PUBLIC [[gnu::visibility("default")]]
